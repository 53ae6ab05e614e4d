_base_ = []  # with this, MMEngine runs the import below instead of deferring it

from maritime_detr.compat.stock import stock_model

model = stock_model("deformable_detr/deformable-detr_r50_16xb2-50e_coco.py")
