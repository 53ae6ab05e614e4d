_base_ = [
    "_base_/models/fullres_nano.py",
    "_base_/datasets/seadronessee_crops.py",
    "_base_/schedules/fullres_150e.py",
    "_base_/runtime.py",
]
