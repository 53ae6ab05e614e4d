# The papers' input: the whole frame stretched to 640x640, in batches of 4.
# The loaders name no num_workers, so the runner chooses it for the machine.
train_pipeline = [
    dict(type="LoadAnnotations"),
    dict(type="maritime_detr.LoadStretched", size_hw=(640, 640)),
    dict(type="maritime_detr.RandomScaleShift", scale_range=(0.5, 1.5), shift=0.1),
    dict(type="maritime_detr.RandomHSVGain", hue=0.015, saturation=0.7, value=0.4),
    dict(type="RandomFlip", prob=0.5),
    dict(type="FilterAnnotations", min_gt_bbox_wh=(1, 1), keep_empty=False),
    dict(type="PackDetInputs"),
]
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="maritime_detr.Stretch", size_hw=(640, 640)),
    dict(type="LoadAnnotations", box_type=None),
    dict(
        type="PackDetInputs",
        meta_keys=("img_id", "img_path", "ori_shape", "img_shape", "scale_factor", "record"),
    ),
]

train_dataloader = dict(
    batch_size=4,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(type="maritime_detr.DroneDataset", split="train", pipeline=train_pipeline),
)
val_dataloader = dict(
    batch_size=4,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        type="maritime_detr.DroneDataset", split="val", test_mode=True, pipeline=test_pipeline
    ),
)
test_dataloader = val_dataloader

val_evaluator = dict(type="maritime_detr.CocoMetric")
test_evaluator = val_evaluator
