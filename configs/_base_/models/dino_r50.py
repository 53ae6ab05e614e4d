_base_ = []  # with this, MMEngine runs the import below instead of deferring it

from maritime_detr.compat.stock import stock_model

model = stock_model("dino/dino-4scale_r50_8xb2-12e_coco.py")
