# MSO-DETR, row 3 of Table 3.
_base_ = "../rtdetr_r18_seadronessee.py"

model = dict(neck=dict(encoder=dict(type="maritime_detr.DHAIFI")))
