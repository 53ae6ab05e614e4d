# MSO-DETR, Table 2, and row 4 of Table 3.
_base_ = "../rtdetr_r18_seadronessee.py"

model = dict(
    backbone=dict(out_indices=(0, 1, 2, 3)),
    neck=dict(type="maritime_detr.STEFF", in_channels=[64, 128, 256, 512], out_channels=128),
    bbox_head=dict(in_channels=[128, 128, 128, 128], embed_dims=128),
)
