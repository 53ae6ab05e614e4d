# SR-DETR, row C of Table 2.
_base_ = "eaa_cpafpn.py"

model = dict(neck=dict(encoder=dict(type="maritime_detr.AIFI")))
