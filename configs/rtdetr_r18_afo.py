_base_ = [
    "_base_/models/rtdetr_r18.py",
    "_base_/datasets/afo.py",
    "_base_/schedules/papers_150e.py",
    "_base_/runtime.py",
]

model = dict(bbox_head=dict(num_classes=6))
