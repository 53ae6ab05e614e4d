# SR-DETR's backbone, neck, decoder and box loss, with the full-resolution head settings and search.
_base_ = "fullres_nano.py"

model = dict(
    backbone=dict(_delete_=True, type="maritime_detr.ResNetD", depth=18, out_indices=(0, 1, 2, 3)),
    neck=dict(
        _delete_=True,
        type="maritime_detr.CPAFPN",
        in_channels=[64, 128, 256, 512],
        out_channels=256,
        start_level=1,
        encoder=dict(type="maritime_detr.EAALayer"),
    ),
    bbox_head=dict(
        in_channels=[256, 256, 256],
        embed_dims=256,
        decoder=dict(num_layers=3, num_heads=8, feedforward_channels=1024),
        loss_iou=dict(type="maritime_detr.FocalerGIoULoss", d=0.0, u=0.95),
    ),
    # The neck attends and pools over its whole input, so windows keep the size of the crops.
    search=dict(window=256, patch=256),
)
