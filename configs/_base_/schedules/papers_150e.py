# From random weights, for the papers' 150 epochs. docs/papers.md gives each value's source.
train_cfg = dict(type="maritime_detr.TrainLoop", max_epochs=150, val_interval=1)
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")

optim_wrapper = dict(
    type="maritime_detr.OptimWrapper",
    precision="auto",
    optimizer=dict(type="AdamW", lr=1e-4, weight_decay=1e-4, fused=True),
    paramwise_cfg=dict(norm_decay_mult=0, bias_decay_mult=0),
    clip_grad=dict(max_norm=0.1),
)
param_scheduler = [dict(type="LinearLR", start_factor=1 / 2000, by_epoch=False, end=2000)]
custom_hooks = [dict(type="maritime_detr.EMAHook", momentum=1e-4, gamma=2000)]
