_base_ = "rtdetr_r18.py"

model = dict(
    backbone=dict(_delete_=True, type="maritime_detr.StarNet", arch="s1"),
    neck=dict(
        type="maritime_detr.STEFF",
        in_channels=[24, 48, 96, 192],
        out_channels=128,
        encoder=dict(type="maritime_detr.DHAIFI"),
    ),
    bbox_head=dict(in_channels=[128, 128, 128, 128], embed_dims=128),
)
