# MSO-DETR's backbone, neck and decoder, with the full-resolution head settings and search.
_base_ = "fullres_nano.py"

model = dict(
    backbone=dict(_delete_=True, type="maritime_detr.StarNet", arch="s1"),
    neck=dict(
        _delete_=True,
        type="maritime_detr.STEFF",
        in_channels=[24, 48, 96, 192],
        out_channels=128,
        encoder=dict(type="maritime_detr.DHAIFI"),
    ),
    bbox_head=dict(
        in_channels=[128, 128, 128, 128],
        embed_dims=128,
        anchor_size=6,  # its finest level has stride 4
        cells_per_query=64,
        decoder=dict(num_layers=3, num_heads=8, feedforward_channels=1024),
    ),
    # The neck attends and pools over its whole input, so windows keep the size of the crops.
    search=dict(window=256, patch=256),
)
