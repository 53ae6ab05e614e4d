# The fast recipe, which changes training alone. docs/fast-recipe.md has each part's reason.
# MMEngine lets no two bases set one key, so a config lays this over its other base:
#
#     _base_ = ["ablations/starnet.py", "_base_/schedules/fast.py"]
#     globals().update(_base_.pop("fast"))
#
# `--recipe fast` does the same from the command line.
fast = dict(
    model=dict(
        init_cfg=dict(type="maritime_detr.NearIdentity"),
        bbox_head=dict(
            loss_cls=dict(_delete_=True, type="maritime_detr.MatchabilityLoss"),
            loss_dense=dict(type="maritime_detr.QualityFocalLoss", loss_weight=2.0),
            dense_box_weight=1.0,
            relative_l1=True,
            loss_bbox=dict(loss_weight=0.5),
        ),
        train_cfg=dict(matcher=dict(l1_weight=0.5)),
    ),
    train_dataloader=dict(dataset=dict(paste=dict(most=12), paint_ignored=True)),
    train_cfg=dict(max_epochs=None, default_epochs=50),
    optim_wrapper=dict(
        optimizer=dict(type="maritime_detr.Muon", lr=2e-3, weight_decay=0.05, block=128),
        paramwise_cfg=dict(custom_keys={"box_head.layers.2": dict(lr_mult=0.25)}),
        clip_grad=dict(max_norm=1.0),
    ),
    param_scheduler=[
        dict(
            type="maritime_detr.OneCycleLR",
            pct_start=0.03,
            anneal_strategy="linear",
            final_div_factor=4,
            by_epoch=False,
        )
    ],
    custom_hooks=[dict(type="maritime_detr.EMAHook", momentum=0.01, gamma=50)],
)
