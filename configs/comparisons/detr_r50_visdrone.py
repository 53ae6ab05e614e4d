_base_ = [
    "../_base_/models/detr_r50.py",
    "../_base_/datasets/visdrone.py",
    "../_base_/schedules/hosts_150e.py",
    "../_base_/runtime.py",
]

model = dict(bbox_head=dict(num_classes=10))
