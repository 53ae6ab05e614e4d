# MSO-DETR, Table 2.
_base_ = "../rtdetr_r18_seadronessee.py"

model = dict(neck=dict(downsample=dict(type="maritime_detr.PAD")))
