# A small model from the papers' parts, for quick trials on the tests' synthetic scenes.
_base_ = [
    "_base_/models/rtdetr_r18.py",
    "_base_/datasets/stretch_640.py",
    "_base_/schedules/papers_150e.py",
    "_base_/runtime.py",
]

model = dict(
    backbone=dict(
        stem_channels=16,
        base_channels=16,
        num_stages=3,
        strides=(1, 2, 2),
        dilations=(1, 1, 1),
        out_indices=(1, 2),
    ),
    neck=dict(
        type="maritime_detr.CPAFPN",
        in_channels=[32, 64],
        out_channels=64,
        encoder=dict(type="maritime_detr.EAALayer", feedforward_channels=128),
    ),
    bbox_head=dict(
        num_classes=2,
        in_channels=[64, 64],
        embed_dims=64,
        num_queries=30,
        anchor_size=0.06,
        decoder=dict(num_layers=2, num_heads=4, feedforward_channels=128),
        denoising=dict(num_positives=16),
        loss_iou=dict(type="maritime_detr.FocalerGIoULoss"),
        loss_dense=dict(type="maritime_detr.QualityFocalLoss", loss_weight=4.0),
    ),
    test_cfg=dict(max_per_img=30),
)

_dataset = dict(
    layout="coco", data_root="data/synthetic", metainfo=dict(classes=("swimmer", "boat"))
)
_train_pipeline, _test_pipeline = _base_.train_pipeline, _base_.test_pipeline
_train_pipeline[1]["size_hw"] = _test_pipeline[1]["size_hw"] = (192, 256)
_train_pipeline[2]["scale_range"] = (0.85, 1.2)
train_dataloader = dict(batch_size=8, dataset=dict(_dataset, pipeline=_train_pipeline))
val_dataloader = dict(batch_size=16, dataset=dict(_dataset, pipeline=_test_pipeline))
test_dataloader = dict(batch_size=16, dataset=dict(_dataset, pipeline=_test_pipeline))

# 12 epochs of 250 steps: a short warm-up, and a linear decay over the second half.
train_cfg = dict(max_epochs=12, val_interval=2)
auto_scale_lr = dict(base_batch_size=8)
optim_wrapper = dict(optimizer=dict(lr=1.5e-3))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.01, by_epoch=False, end=100),
    dict(type="LinearLR", start_factor=1, end_factor=0.02, by_epoch=False, begin=1500, end=3000),
]
custom_hooks = [dict(type="maritime_detr.EMAHook", momentum=0.01, gamma=200)]
