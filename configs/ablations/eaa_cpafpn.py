# SR-DETR, row D of Table 2.
_base_ = "../sr_detr_r18_seadronessee.py"

model = dict(
    bbox_head=dict(loss_iou=dict(_delete_=True, type="maritime_detr.GIoULoss", loss_weight=2.0))
)
