# Give it weights, as in --load-from PekingU/rtdetr_r18vd.
_base_ = [
    "_base_/models/rtdetr_r18.py",
    "_base_/datasets/custom.py",
    "_base_/schedules/official_72e.py",
    "_base_/runtime.py",
]

model = dict(
    data_preprocessor=dict(batch_augments=_base_.official_batch_augments),
    bbox_head=dict(classes_from_checkpoint=True),
)
auto_scale_lr = dict(base_batch_size=16)
train_dataloader = dict(batch_size=16, dataset=dict(pipeline=_base_.official_pipeline))
