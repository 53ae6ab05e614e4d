_base_ = ["rtdetr_r18_custom.py", "_base_/schedules/fast.py"]

globals().update(_base_.pop("fast"))
