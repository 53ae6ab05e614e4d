_base_ = "crops.py"

# The layout and the classes are those of whatever --data-root holds.
_dataset = dict(layout="auto", data_root="data/custom")
train_dataloader = dict(dataset=_dataset)
val_dataloader = dict(dataset=_dataset)
test_dataloader = dict(dataset=_dataset)
