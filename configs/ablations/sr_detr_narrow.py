# SR-DETR with stride 4 fed to the decoder, both at half width.
_base_ = "sr_detr_wide.py"

model = dict(
    neck=dict(finest_channels=128),
    bbox_head=dict(in_channels=[128, 256, 256, 256], embed_dims=128),
)
