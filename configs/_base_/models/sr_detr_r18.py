_base_ = "rtdetr_r18.py"

model = dict(
    backbone=dict(out_indices=(0, 1, 2, 3)),
    neck=dict(
        type="maritime_detr.CPAFPN",
        in_channels=[64, 128, 256, 512],
        start_level=1,  # stride 4 is fused, and does not reach the decoder
        encoder=dict(type="maritime_detr.EAALayer"),
    ),
    bbox_head=dict(loss_iou=dict(type="maritime_detr.FocalerGIoULoss", d=0.0, u=0.95)),
)
