# SR-DETR, row B of Table 2.
_base_ = "../rtdetr_r18_seadronessee.py"

model = dict(neck=dict(encoder=dict(type="maritime_detr.EAALayer")))
