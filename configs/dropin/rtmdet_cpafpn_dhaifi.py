_base_ = [
    "../_base_/models/rtmdet_tiny.py",
    "../_base_/datasets/seadronessee.py",
    "../_base_/schedules/hosts_150e.py",
    "../_base_/runtime.py",
]

model = dict(
    neck=dict(
        _delete_=True,
        type="maritime_detr.CPAFPN",
        in_channels=[96, 192, 384],
        out_channels=96,
        encoder=dict(type="maritime_detr.DHAIFI", feedforward_channels=384),
        norm_cfg=dict(type="SyncBN"),
    ),
    bbox_head=dict(num_classes=5, loss_bbox=dict(type="maritime_detr.FocalerGIoULoss")),
)
