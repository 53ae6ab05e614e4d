"""Tables as Markdown, which also reads well in a terminal, and as CSV."""

import csv
import io
import re
from collections.abc import Sequence

_FORMULA = tuple("=+-@\t\r")

Rows = Sequence[Sequence[object]]


def _markdown_cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.3f}"
    return re.sub(r"[|<>\[\]`*\\]", r"\\\g<0>", " ".join(str(value).split()))


def as_markdown(rows: Rows) -> str:
    """Returns a Markdown table whose header is the first row.

    Floats get three decimals, and None becomes a dash.
    """
    cells = [[_markdown_cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = (" | ".join(map(str.ljust, row, widths)) for row in cells)
    return "\n".join(f"| {line} |" for line in lines)


def as_csv(rows: Rows) -> str:
    """Returns rows as CSV. Text that a spreadsheet would run as a formula gets a leading quote."""
    out = io.StringIO()
    csv.writer(out).writerows(
        [f"'{v}" if isinstance(v, str) and v.startswith(_FORMULA) else v for v in row]
        for row in rows
    )
    return out.getvalue()
