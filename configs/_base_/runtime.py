custom_imports = dict(imports=["maritime_detr"])
default_scope = "mmdet"
runner_type = "maritime_detr.Runner"

default_hooks = dict(
    logger=dict(type="maritime_detr.ProgressHook"),
    param_scheduler=dict(type="maritime_detr.ParamSchedulerHook"),
    checkpoint=dict(type="maritime_detr.CheckpointHook"),
    visualization=dict(type="DetVisualizationHook"),
)
auto_scale_lr = dict(enable=False, base_batch_size=4)
channels_last = True
cuda_graphs = True
env_cfg = dict(dist_cfg=dict(backend="nccl"))
randomness = dict(seed=0)

visualizer = dict(
    type="DetLocalVisualizer", vis_backends=[dict(type="LocalVisBackend")], name="visualizer"
)
log_processor = dict(window_size=20)
log_level = "INFO"
load_from = None
resume = False
