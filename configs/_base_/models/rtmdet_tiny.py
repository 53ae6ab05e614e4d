_base_ = []  # with this, MMEngine runs the import below instead of deferring it

from maritime_detr.compat.stock import stock_model

model = stock_model("rtmdet/rtmdet_tiny_8xb32-300e_coco.py")
