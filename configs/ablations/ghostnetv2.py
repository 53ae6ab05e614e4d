# MSO-DETR, Table 1.
_base_ = "../rtdetr_r18_seadronessee.py"

model = dict(
    backbone=dict(_delete_=True, type="maritime_detr.TimmBackbone", model_name="ghostnetv2_160"),
    neck=dict(in_channels=[64, 128, 256]),
)
