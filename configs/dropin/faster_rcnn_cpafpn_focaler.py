_base_ = [
    "../_base_/models/faster_rcnn_r50.py",
    "../_base_/datasets/seadronessee.py",
    "../_base_/schedules/hosts_150e.py",
    "../_base_/runtime.py",
]

model = dict(
    neck=dict(type="maritime_detr.CPAFPN", encoder=dict(type="maritime_detr.EAALayer")),
    roi_head=dict(
        bbox_head=dict(
            num_classes=5,
            reg_decoded_bbox=True,  # an IoU loss needs boxes, not offsets
            loss_bbox=dict(type="maritime_detr.FocalerGIoULoss", loss_weight=10.0),
        )
    ),
)
