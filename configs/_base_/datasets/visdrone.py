_base_ = "stretch_640.py"

_classes = ("pedestrian", "people", "bicycle", "car", "van")
_classes += ("truck", "tricycle", "awning-tricycle", "bus", "motor")
_dataset = dict(layout="visdrone", data_root="data/visdrone", metainfo=dict(classes=_classes))
# The papers train with the ignored regions visible. Their other data sets have none.
train_dataloader = dict(dataset=dict(_dataset, paint_ignored=False))
val_dataloader = dict(dataset=_dataset)
test_dataloader = dict(dataset=_dataset)

val_evaluator = dict(max_detections=500)  # VisDrone's own limit
test_evaluator = val_evaluator
