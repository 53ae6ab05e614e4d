_base_ = "stretch_640.py"

_dataset = dict(
    layout="afo",
    data_root="data/afo",
    metainfo=dict(classes=("human", "wind/sup-board", "boat", "bouy", "sailboat", "kayak")),
    drop_empty=True,  # as the MSO-DETR paper does
)
train_dataloader = dict(dataset=_dataset)
val_dataloader = dict(dataset=_dataset)
test_dataloader = dict(dataset=_dataset)
