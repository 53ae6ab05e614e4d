# STEFF at the widths of the public neck that it follows; see docs/papers.md.
_base_ = "steff.py"

model = dict(neck=dict(lateral_channels=128, middle_channels=None))
