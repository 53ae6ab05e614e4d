_base_ = []  # with this, MMEngine runs the import below instead of deferring it

from maritime_detr.compat.stock import stock_model

model = stock_model("faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py")
