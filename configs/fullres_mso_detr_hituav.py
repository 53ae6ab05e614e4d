_base_ = [
    "_base_/models/fullres_mso_detr.py",
    "_base_/datasets/hituav_crops.py",
    "_base_/schedules/fullres_150e.py",
    "_base_/runtime.py",
]

model = dict(bbox_head=dict(num_classes=4))
auto_scale_lr = dict(base_batch_size=2)
train_dataloader = dict(batch_size=2, dataset=dict(crop=dict(size=256)))
