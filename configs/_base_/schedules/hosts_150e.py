# The papers' schedule for MMDetection's own detectors, whose heads would do their box arithmetic
# in half precision under autocast.
_base_ = "papers_150e.py"

optim_wrapper = dict(precision="fp32", paramwise_cfg=dict(bypass_duplicate=True))
