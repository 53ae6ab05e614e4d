_base_ = [
    "../_base_/models/dino_r50.py",
    "../_base_/datasets/seadronessee.py",
    "../_base_/schedules/hosts_150e.py",
    "../_base_/runtime.py",
]

model = dict(
    backbone=dict(_delete_=True, type="maritime_detr.StarNet", arch="s1", out_indices=(1, 2, 3)),
    neck=dict(
        _delete_=True,
        type="maritime_detr.STEFF",
        in_channels=[48, 96, 192],
        out_channels=256,
        num_outs=4,
        encoder=dict(type="maritime_detr.EAALayer"),
    ),
    bbox_head=dict(num_classes=5, loss_iou=dict(type="maritime_detr.FocalerGIoULoss")),
)
