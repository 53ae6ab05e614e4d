_base_ = ["mso_detr_starnet_s1_hituav.py", "_base_/schedules/fast.py"]

globals().update(_base_.pop("fast"))
