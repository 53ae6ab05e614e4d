"""The peer: RT-DETR-R18 in `transformers`."""

from transformers import RTDetrConfig, RTDetrForObjectDetection, RTDetrResNetConfig


def build_peer() -> RTDetrForObjectDetection:
    """With five classes, random weights and nothing frozen."""
    backbone = RTDetrResNetConfig(
        layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], out_indices=[2, 3, 4]
    )
    config = RTDetrConfig(
        backbone_config=backbone,
        encoder_in_channels=[128, 256, 512],
        hidden_expansion=0.5,
        decoder_layers=3,
        freeze_backbone_batch_norms=False,
        num_labels=5,
    )
    return RTDetrForObjectDetection(config)
