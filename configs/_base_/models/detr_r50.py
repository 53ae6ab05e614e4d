_base_ = []  # with this, MMEngine runs the import below instead of deferring it

from maritime_detr.compat.stock import stock_model

model = stock_model("detr/detr_r50_8xb2-150e_coco.py")
