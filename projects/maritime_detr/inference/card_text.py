"""Writes a model card for people to read."""

from collections.abc import Iterator

from .card import ModelCard

_UNKNOWN = "not stated"


def _threshold(card: ModelCard) -> str:
    if not card.frames:
        return f"{card.score_thr:g}, not calibrated"
    return (
        f"{card.score_thr:g}, with {card.measured_false_alarms:.2f} false alarms a frame on "
        f"{card.frames} frames; the aim was {card.false_alarms:g}"
    )


def _recall(card: ModelCard) -> Iterator[str]:
    if card.recall and not card.frames:
        yield "as measured before it was tuned"
    for size in card.recall:
        upper = "px and over" if size.below_px is None else f"to {size.below_px:g} px"
        yield f"{size.from_px:g} {upper}: {size.recall:.0%} ({size.found} of {size.people})"


def _input(card: ModelCard) -> str:
    if card.size_hw:
        return f"the whole frame, stretched to {card.size_hw[1]}x{card.size_hw[0]}"
    return str(card.searcher() or "as its own test pipeline says")


def as_text(card: ModelCard) -> str:
    """Returns the card as a table of two columns."""
    rows = {
        "Name": [card.name],
        "Classes": [", ".join(card.classes)],
        "People": [", ".join(card.people) or "none"],
        "Imagery": [card.imagery or _UNKNOWN],
        "Input": [_input(card)],
        "Threshold": [_threshold(card)],
        "Recall": [*_recall(card)] or ["not measured"],
        "Trained on": card.data or [_UNKNOWN],
        "Licence": [card.licence or _UNKNOWN],
        "Notes": (card.notes or "").splitlines(),
        "Checksum": [card.checksum or "none, as the file is of format 1"],
    }
    return "\n".join(
        f"{'' if number else title:<12}{line}"
        for title, lines in rows.items()
        for number, line in enumerate(lines)
    )
