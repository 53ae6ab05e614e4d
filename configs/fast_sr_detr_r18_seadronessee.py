_base_ = ["sr_detr_r18_seadronessee.py", "_base_/schedules/fast.py"]

globals().update(_base_.pop("fast"))
