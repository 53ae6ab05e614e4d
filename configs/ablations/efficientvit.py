# MSO-DETR, Table 1. Without one stride of its stem, it gives strides 8 to 32.
_base_ = "../rtdetr_r18_seadronessee.py"

model = dict(
    backbone=dict(
        _delete_=True,
        type="maritime_detr.TimmBackbone",
        model_name="efficientvit_m0",
        unstrided=["patch_embed_conv4.conv"],
    ),
    neck=dict(in_channels=[64, 128, 192]),
)
