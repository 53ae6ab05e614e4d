# RT-DETR's own recipe, for fine-tuning imported weights. A config that uses it also takes
# `official_pipeline` and `official_batch_augments`; see rtdetr_r18_finetune_custom.py.
_base_ = "papers_150e.py"

train_cfg = dict(max_epochs=72)
# A custom key overrides norm_decay_mult, so the backbone's norms are named; the longest key wins.
_norms = [f"backbone.stem.{index}" for index in (1, 4, 7)] + ["0.downsample.2"]
_norms += [f"layer{stage}.{block}.bn" for stage in range(1, 5) for block in range(2)]
_keys = {name: dict(lr_mult=0.1, decay_mult=0) for name in _norms}
_keys["backbone"] = dict(lr_mult=0.1)
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=_keys))
param_scheduler = None

official_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadAnnotations"),
    # Not in the original: zooming out of a whole 4K frame would take 400 MB.
    dict(type="Resize", scale=(1280, 1280), keep_ratio=True),
    dict(type="Expand", ratio_range=(1, 4), prob=0.5),
    dict(type="RandomApply", prob=0.8, transforms=[dict(type="MinIoURandomCrop")]),
    dict(type="maritime_detr.Stretch", size_hw=(640, 640)),
    dict(type="RandomApply", prob=0.5, transforms=[dict(type="PhotoMetricDistortion")]),
    dict(type="RandomFlip", prob=0.5),
    dict(type="FilterAnnotations", min_gt_bbox_wh=(1, 1), keep_empty=False),
    dict(type="PackDetInputs"),
]
official_batch_augments = [
    dict(type="BatchSyncRandomResize", random_size_range=(480, 800), interval=1, size_divisor=32)
]
