# SR-DETR with stride 4 fed to the decoder, at full width.
_base_ = "../sr_detr_r18_seadronessee.py"

model = dict(
    neck=dict(start_level=0, finest_lateral=False),
    bbox_head=dict(in_channels=[256, 256, 256, 256]),
)
