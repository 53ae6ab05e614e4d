# Crops at the working scale for training, and whole frames for the search.
# A batch is batch_size x crops_per_frame crops.
train_pipeline = [
    dict(type="maritime_detr.RandomHSVGain", hue=0.015, saturation=0.5, value=0.3),
    dict(type="maritime_detr.PackFrame", meta_keys=("img_path", "img_shape")),
]
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadAnnotations", box_type=None),
    dict(
        type="maritime_detr.PackFrame",
        meta_keys=("img_id", "img_path", "ori_shape", "img_shape", "record"),
    ),
]

train_dataloader = dict(
    batch_size=4,
    sampler=dict(type="DefaultSampler", shuffle=True),
    collate_fn=dict(type="maritime_detr.collate_crops"),
    dataset=dict(
        type="maritime_detr.CropDataset",
        split="train",
        crop=dict(size=160),
        crops_per_frame=8,
        pipeline=train_pipeline,
    ),
)
val_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        type="maritime_detr.DroneDataset", split="val", test_mode=True, pipeline=test_pipeline
    ),
)
test_dataloader = val_dataloader

val_evaluator = dict(type="maritime_detr.CocoMetric")
test_evaluator = val_evaluator
