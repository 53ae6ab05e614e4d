"""The line of a model card's notes that names the data on which the user calibrated it."""

from collections.abc import Sequence

_CALIBRATED = "Calibrated on: "


def calibrated_on(notes: str | None) -> list[str]:
    """Returns the data sets that the notes name. There are none if training calibrated it."""
    lines = [line for line in (notes or "").splitlines() if line.startswith(_CALIBRATED)]
    return lines[-1].removeprefix(_CALIBRATED).split(", ") if lines else []


def with_calibration(notes: str | None, names: Sequence[str]) -> str | None:
    """Returns the notes with these data sets, or none, in place of any that they named."""
    lines = [line for line in (notes or "").splitlines() if not line.startswith(_CALIBRATED)]
    return "\n".join(lines + [_CALIBRATED + ", ".join(names)] * bool(names)) or None
