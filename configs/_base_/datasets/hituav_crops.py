_base_ = "crops.py"

_dataset = dict(
    layout="coco",
    data_root="data/hituav",
    metainfo=dict(classes=("Person", "Car", "Bicycle", "OtherVehicle")),
)
train_dataloader = dict(dataset=_dataset)
val_dataloader = dict(dataset=_dataset)
test_dataloader = dict(dataset=_dataset)
