# The project's own small model. docs/full-resolution.md has the ablations behind its settings.
_norm = dict(type="BN", momentum=0.03)
model = dict(
    type="maritime_detr.SearchDetector",
    backbone=dict(
        type="maritime_detr.NanoNet",
        widths=(32, 64, 96, 128),
        depths=(1, 2, 2, 1),
        out_indices=(1, 2, 3),
        norm_cfg=_norm,
    ),
    neck=dict(
        type="maritime_detr.CCFF",
        in_channels=[64, 96, 128],
        out_channels=64,
        num_outs=1,  # stride 8, and no bottom-up path
        encoder=None,
        block=dict(type="maritime_detr.ConvFusion"),
        finest_lateral=False,
        norm_cfg=_norm,
        act_cfg=dict(type="ReLU"),
    ),
    bbox_head=dict(
        type="maritime_detr.RTDETRHead",
        num_classes=5,  # train and test set this from the data set's classes
        in_channels=[64],
        embed_dims=64,
        geometry="local",
        anchor_size=3,
        num_queries=300,
        cells_per_query=16,
        distinct_queries=True,
        decoder=dict(num_layers=1, num_heads=4, num_points=4, feedforward_channels=128),
        denoising=None,
        loss_cls=dict(type="maritime_detr.VarifocalLoss", alpha=0.75, gamma=2.0, loss_weight=1.0),
        loss_bbox=dict(type="L1Loss", loss_weight=0.5),
        loss_iou=dict(type="maritime_detr.GIoULoss", loss_weight=2.0),
        loss_dense=dict(type="maritime_detr.QualityFocalLoss", loss_weight=2.0),
        dense_box_weight=1.0,
        norm_cfg=_norm,
    ),
    scout=dict(type="maritime_detr.Scout"),
    search=dict(window=2048, patch=160),
    train_cfg=dict(matcher=dict(cls_weight=2.0, l1_weight=0.5, giou_weight=2.0)),
)
