# MSO-DETR, Table 1, and row 2 of Table 3.
_base_ = "../rtdetr_r18_seadronessee.py"

model = dict(
    backbone=dict(_delete_=True, type="maritime_detr.StarNet", arch="s1", out_indices=(1, 2, 3)),
    neck=dict(in_channels=[48, 96, 192]),
)
