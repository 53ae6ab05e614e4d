"""Fine-tunes a model on a crew's verdicts, and says what that gained and what it cost."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from mmengine.config import Config

from ..checkpoints.config import load_config
from ..checkpoints.format import LAST, description, read_checkpoint, stored_card, write_checkpoint
from ..core.card_notes import with_calibration
from ..core.errors import InputError
from ..core.files import sole_use
from ..core.images import read_image
from ..datasets.generated import write_generated
from ..export.export import export, spread
from ..inference.card import ModelCard
from ..labels.check import find_faults, refuse_fatal
from ..labels.people import people_among
from ..labels.sources import read_sources
from ..media.frame import Frame, Source
from ..media.imagery import seen_imagery
from ..training.train import train
from .before_after import Comparison, Frames, keeping_recall, scores_on

_CROPS = {"mined": 0.55, "anywhere": 0.2, "held_out": 0}
_LEAST_GENERATED = 12  # scenes to train on; there is one for each two of the crew's frames
_MOST_FRAMES = 200  # of a set to compare on
_CHECKED_FRAMES, _MOST_UNSUITED = 20, 0.25  # of a data set, and the share of those


def _frames(name: str, roots: Sequence[Path], card: ModelCard) -> Frames:
    labels = read_sources(roots, "val")
    refuse_fatal(find_faults(labels), f"the val split of {roots[0]}")
    people = {*card.people, *people_among(labels.classes)}
    numbers = [number for number, each in enumerate(labels.classes) if each in people]
    return Frames(name, spread(labels.images, _MOST_FRAMES), numbers)


def _refuse_other_imagery(root: Path, card: ModelCard) -> None:
    """Raises InputError if a data set is plainly of the kind that the model is never given."""
    paths = [Path(each.path) for each in spread(read_sources(root, "val").images, _CHECKED_FRAMES)]
    frames = (Frame(read_image(path), Source(path, "photo", path)) for path in paths)
    other = [kinds[0] for kinds, _ in map(seen_imagery, frames) if card.imagery not in kinds]
    if card.imagery and len(other) > _MOST_UNSUITED * len(paths):
        raise InputError(
            f"pictures in {root} are {other[0]}, but {card.name} is for {card.imagery} ones; "
            f"give a {other[0]} model with --model, and survey each camera's footage apart"
        )


def _config(model: str, card: ModelCard, roots: Sequence[Path], taught: str) -> Config:
    """Returns the fine-tuning config, which keeps the model's classes and does not read val."""
    crops = _CROPS | {"metainfo": {"classes": card.classes}}
    options = {f"train_dataloader.dataset.{key}": value for key, value in crops.items()}
    cfg = load_config("fullres_nano_custom", roots, options=options)
    cfg.update(val_cfg=None, val_dataloader=None, val_evaluator=None, custom_hooks=[])
    cfg.update(load_from=model, card={"people": card.people, "data": taught})
    cfg.test_dataloader.dataset.split = "train"
    return cfg


def tune(
    data: Sequence[Path],
    out: Path,
    model: str = "sea",
    max_minutes: float = 4,
    elsewhere: Path | None = None,
) -> str:
    """Writes `model.pth`, `model.onnx` and `report.txt`, and returns the report.

    Args:
        data: The data sets that the `label` command wrote.
        elsewhere: A data set of other water, whose val split shows what was lost.
    """
    card = stored_card(read_checkpoint(model), model)
    if not (card.search and card.people):
        raise InputError(f"{model} is no full-resolution model of people; use train --load-from")
    if out.exists() and any(out.glob("[!.]*")):
        raise InputError(f"{out} is not empty; choose another --out")
    sets = [_frames("Your held-out water", data, card)]
    sets += [_frames(f"Elsewhere: {elsewhere}", [elsewhere], card)] if elsewhere else []
    for root in [*data, elsewhere] if elsewhere else data:
        _refuse_other_imagery(root, card)
    with sole_use(out), TemporaryDirectory(prefix=".", dir=out) as scratch:
        roots, last = [*data], Path(scratch, LAST)
        if card.imagery != "thermal":  # generated scenes limit how much the model forgets
            roots.append(Path(scratch, "generated"))
            count = max(_LEAST_GENERATED, len(read_sources(data, "train").images) // 2)
            write_generated(roots[-1], card.classes, {"val": _MOST_FRAMES, "train": count})
            sets.append(_frames("Elsewhere: generated water", roots[-1:], card))
        before = scores_on(model, sets)
        names = ", ".join(root.resolve().name for root in data)
        taught = f"{names}: model-labelled boxes, as an operator judged them"
        train(_config(model, card, roots, taught), scratch, max_minutes=max_minutes)
        after = scores_on(last, sets)
        threshold = keeping_recall(before, after, card.score_thr)
        tuned = read_checkpoint(last)
        description(tuned)["name"] = name = f"{card.name}, tuned"
        # Partly labelled frames cannot measure a recall. The old one still chooses the working
        # scale, but gives no chance of detection, as the new card counts no frames.
        note = f"Until it is calibrated, its recall is that of {card.name}, and was not measured."
        notes = with_calibration(card.notes, ()) or ""
        own = replace(
            stored_card(tuned),
            name=name,
            score_thr=threshold,
            notes=f"{notes} {note * bool(card.recall)}".strip() or None,
            **{key: getattr(card, key) for key in ("imagery", "licence", "recall")},
        )
        write_checkpoint(tuned, out / "model.pth", own)
        compared = Comparison(sets, before, after, (card.score_thr, threshold))
        report = f"{compared}\n\n{compared.judgement()}\n"
        if not elsewhere:
            report += "Nothing real shows what it lost on other water; --elsewhere would.\n"
        (out / "report.txt").write_text(report, "utf-8")
        export(out / "model.pth", out / "model.onnx", report=lambda _: None)
    return report
