# MSO-DETR, row 5 of Table 3.
_base_ = "starnet.py"

model = dict(neck=dict(encoder=dict(type="maritime_detr.DHAIFI")))
