model = dict(
    type="SingleStageDetector",
    data_preprocessor=dict(
        type="DetDataPreprocessor", mean=[0, 0, 0], std=[255, 255, 255], bgr_to_rgb=True
    ),
    backbone=dict(type="maritime_detr.ResNetD", depth=18, out_indices=(1, 2, 3)),
    neck=dict(
        type="maritime_detr.CCFF",
        in_channels=[128, 256, 512],
        out_channels=256,
        encoder=dict(type="maritime_detr.AIFI"),
    ),
    bbox_head=dict(
        type="maritime_detr.RTDETRHead",
        num_classes=5,  # train and test set this from the data set's classes
        in_channels=[256, 256, 256],
        embed_dims=256,
        num_queries=300,
        decoder=dict(num_layers=3, num_heads=8, num_points=4, feedforward_channels=1024),
        denoising=dict(num_positives=100, label_noise=0.25, box_noise=1.0),
        loss_cls=dict(type="maritime_detr.VarifocalLoss", alpha=0.75, gamma=2.0, loss_weight=1.0),
        loss_bbox=dict(type="L1Loss", loss_weight=5.0),
        loss_iou=dict(type="maritime_detr.GIoULoss", loss_weight=2.0),
    ),
    train_cfg=dict(matcher=dict(cls_weight=2.0, l1_weight=5.0, giou_weight=2.0)),
    test_cfg=dict(max_per_img=300),
)
