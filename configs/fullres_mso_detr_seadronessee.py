_base_ = [
    "_base_/models/fullres_mso_detr.py",
    "_base_/datasets/seadronessee_crops.py",
    "_base_/schedules/fullres_150e.py",
    "_base_/runtime.py",
]

auto_scale_lr = dict(base_batch_size=2)
train_dataloader = dict(batch_size=2, dataset=dict(crop=dict(size=256)))
