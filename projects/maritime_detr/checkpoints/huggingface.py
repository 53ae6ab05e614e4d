"""Reads weights from a file, a folder or the Hub.

Those of `transformers`' RT-DETR are renamed to ours, so that library is not needed.
"""

import re
from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from ..core.errors import InputError, first_line
from ..core.model_files import find_model
from ..models.backbones.imagenet import State
from .format import read_checkpoint, stored_classes

_FILE_NAMES = ("model.safetensors", "pytorch_model.bin")

# Applied in order. They cover the names of transformers 4, which files on disk keep, and of 5.
_RTDETR_RULES = [
    (r"^model\.", ""),
    (r"\.mlp\.fc", ".fc"),
    (r"\.o_proj\.", ".out_proj."),
    # The backbone
    (
        r"^backbone\.model\.embedder\.embedder\.(\d)\.convolution",
        lambda m: f"backbone.stem.{3 * int(m[1])}",
    ),
    (
        r"^backbone\.model\.embedder\.embedder\.(\d)\.normalization",
        lambda m: f"backbone.stem.{3 * int(m[1]) + 1}",
    ),
    (
        r"^backbone\.model\.encoder\.stages\.(\d)\.layers",
        lambda m: f"backbone.layer{int(m[1]) + 1}",
    ),
    (r"\.layer\.(\d)\.convolution", lambda m: f".conv{int(m[1]) + 1}"),
    (r"\.layer\.(\d)\.normalization", lambda m: f".bn{int(m[1]) + 1}"),
    (r"\.shortcut(\.1)?\.convolution", ".downsample.1"),
    (r"\.shortcut(\.1)?\.normalization", ".downsample.2"),
    # The neck, whose top-down lists run from coarse to fine there
    (r"_input_proj\.(\d)\.0\.", r"_input_proj.\1.conv."),
    (r"_input_proj\.(\d)\.1\.", r"_input_proj.\1.bn."),
    (r"^encoder_input_proj\.2", "neck.top_proj"),
    (r"^encoder_input_proj", "neck.projs"),
    (r"^encoder\.(encoder|aifi)\.0\.layers\.0\.self_attn\.", "neck.encoder.mixer."),
    (r"^encoder\.(encoder|aifi)\.0\.layers\.0\.final_layer_norm", "neck.encoder.norm2"),
    (r"^encoder\.(encoder|aifi)\.0\.layers\.0", "neck.encoder"),
    (r"^encoder\.lateral_convs\.0", "neck.top_lateral"),
    (r"^encoder\.lateral_convs", "neck.laterals"),
    (r"^encoder\.fpn_blocks\.(\d)", lambda m: f"neck.top_down.{1 - int(m[1])}"),
    (r"^encoder\.downsample_convs", "neck.downsamples"),
    (r"^encoder\.pan_blocks", "neck.bottom_up"),
    (r"\.bottlenecks\.(\d)\.conv1", r".units.\1.square"),
    (r"\.bottlenecks\.(\d)\.conv2", r".units.\1.point"),
    (r"^(neck\..*)\.conv([123])\.", lambda m: f"{m[1]}.{('main', 'short', 'out')[int(m[2]) - 1]}."),
    (r"\.norm\.", ".bn."),
    # The head
    (r"^decoder_input_proj", "bbox_head.projs"),
    (r"^denoising_class_embed", "bbox_head.denoising.class_embed"),
    (r"^enc_output", "bbox_head.selection.embed"),
    (r"^enc_score_head", "bbox_head.selection.predictor.class_head"),
    (r"^enc_bbox_head", "bbox_head.selection.predictor.box_head"),
    (r"^(decoder\.)?class_embed\.(\d)", r"decoder.predictors.\2.class_head"),
    (r"^(decoder\.)?bbox_embed\.(\d)", r"decoder.predictors.\2.box_head"),
    (r"^decoder\.query_pos_head", "decoder.position"),
    (r"^decoder\.", "bbox_head.decoder."),
    (r"\.encoder_attn\.", ".cross_attn."),
    (r"\.self_attn_layer_norm", ".norm1"),
    (r"\.encoder_attn_layer_norm", ".norm2"),
    (r"\.final_layer_norm", ".norm3"),
]


def _rename_rtdetr(name: str) -> str:
    for pattern, replacement in _RTDETR_RULES:
        name = re.sub(pattern, replacement, name)  # type: ignore[call-overload]
    return name


def to_our_names(state: State) -> State:
    """Renames the weights if they are `transformers`' RT-DETR."""
    if not any(name.startswith("model.backbone.model.embedder.") for name in state):
        return state
    if any("n_points_scale" in name for name in state):
        raise InputError("these are RT-DETRv2's weights; only the first version's are read")
    return {_rename_rtdetr(name): value for name, value in state.items()}


def _locate(source: str) -> Path:
    path = Path(find_model(source, checkpoint=True)).expanduser()
    if path.is_dir():
        if found := next((path / name for name in _FILE_NAMES if (path / name).is_file()), None):
            return found
        raise InputError(f"{path} holds no {' or '.join(_FILE_NAMES)}; name the checkpoint's file")
    is_name = re.fullmatch(r"\w[\w.-]*/[\w.-]+", source) and not path.parent.exists()
    if not is_name or path.suffix in (".pth", ".pt", ".bin", ".safetensors"):
        return path
    try:
        return Path(hf_hub_download(source, _FILE_NAMES[0]))
    except OSError as error:
        raise InputError(
            f"{source} is no file or folder, and could not be fetched from Hugging Face "
            f"({type(error).__name__}); download it and give its folder"
        ) from error


def read_state(source: str) -> tuple[State, tuple[str, ...]]:
    """The weights of a file, folder or Hub repository, and their classes if a checkpoint says."""
    path = _locate(source)
    if path.suffix != ".safetensors":
        checkpoint = read_checkpoint(path)
        state = checkpoint.get("state_dict", checkpoint)
        tensors = {name: value for name, value in state.items() if isinstance(value, Tensor)}
        return tensors, stored_classes(checkpoint)
    try:
        return load_file(path), ()
    except (SafetensorError, FileNotFoundError) as error:
        raise InputError(f"cannot read {path}: {first_line(error)}") from error
