"""One training step against the peer's: forward, loss with denoising, backward, clip and AdamW.

Both sides get the same generated batch of 8-bit images, each with a few small boxes.
"""

import argparse
from collections.abc import Callable
from functools import partial

import torch

from maritime_detr.checkpoints.config import load_config
from maritime_detr.core.memory import reuse_freed_memory
from maritime_detr.experiments.training_step import generated_batch, training_step

from .harness import print_table, race
from .peer import build_peer

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def peer(batch: int, side: int, precision: str, tuned: bool) -> Callable[[], object]:
    """`tuned` gives it our settings: channels-last, fused AdamW and the CPU allocator."""
    if tuned and DEVICE == "cpu":
        reuse_freed_memory()
    images, boxes = generated_batch(batch, (side, side))
    layout = torch.channels_last if tuned else torch.contiguous_format
    model = build_peer().to(DEVICE, memory_format=layout).train()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, weight_decay=1e-4, fused=tuned or None)

    def step() -> None:
        labels = [
            {"boxes": b.to(DEVICE), "class_labels": torch.arange(len(b), device=DEVICE) % 5}
            for b in boxes
        ]
        pixels = (images.to(DEVICE) / 255).contiguous(memory_format=layout)
        with torch.autocast(DEVICE, torch.bfloat16, enabled=precision == "bf16"):
            loss = model(pixel_values=pixels, labels=labels).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()
        optimizer.zero_grad()

    return step


def ours(batch: int, side: int, precision: str, config: str, graphs: bool) -> Callable[[], object]:
    """The step that `maritime-detr train` takes with this config."""
    images, boxes = generated_batch(batch, (side, side))
    return training_step(
        load_config(config, options={"cuda_graphs": graphs}), images, boxes, precision
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", nargs="*", default=["rtdetr_r18_seadronessee"])
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--side", type=int, default=640)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", choices=["fp32", "bf16"], help="the rows of equal precision")
    args = parser.parse_args()
    size = args.batch, args.side
    contenders = {} if args.only else {"peer as shipped, fp32": partial(peer, *size, "fp32", False)}
    for precision in [args.only] if args.only else ["fp32", "bf16"]:
        contenders[f"peer with our settings, {precision}"] = partial(peer, *size, precision, True)
        for config in args.configs if precision == "bf16" else args.configs[:1]:
            contenders[f"{config}, {precision}"] = partial(ours, *size, precision, config, True)
    if DEVICE == "cuda":
        name = f"{args.configs[0]}, bf16, no CUDA graphs"
        contenders[name] = partial(ours, *size, "bf16", args.configs[0], False)
    timings = race(contenders, args.rounds, calls=10 if DEVICE == "cuda" else 1)
    print_table(f"Training step, batch {args.batch}, {args.side}x{args.side}", timings)


if __name__ == "__main__":
    main()
