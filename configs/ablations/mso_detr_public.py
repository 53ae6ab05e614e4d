# MSO-DETR at the widths of the public neck that STEFF follows; see docs/papers.md.
_base_ = "../mso_detr_starnet_s1_seadronessee.py"

model = dict(neck=dict(lateral_channels=128, middle_channels=None))
