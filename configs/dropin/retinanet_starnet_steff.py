_base_ = [
    "../_base_/models/retinanet_r50.py",
    "../_base_/datasets/seadronessee.py",
    "../_base_/schedules/hosts_150e.py",
    "../_base_/runtime.py",
]

model = dict(
    backbone=dict(_delete_=True, type="maritime_detr.StarNet", arch="s1"),
    neck=dict(
        _delete_=True,
        type="maritime_detr.STEFF",
        in_channels=[24, 48, 96, 192],
        out_channels=256,
        start_level=1,
        num_outs=5,
        encoder=dict(type="maritime_detr.DHAIFI"),
    ),
    bbox_head=dict(num_classes=5),
)
