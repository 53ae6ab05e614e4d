"""Results files that are read a piece at a time, against `json.loads` of the whole."""

import json
from types import SimpleNamespace

import pytest

from maritime_detr import InputError
from maritime_detr.labels import results

ENTRIES = [
    {"image_id": n % 3, "category_id": 7 + n % 2, "bbox": [n, 2, 3, 4], "score": 1 - n / 64}
    for n in range(40)
]
LABELS = SimpleNamespace(
    images=[SimpleNamespace(id=key, size_hw=(99, 99)) for key in (2, 1, 0, 5)],
    classes=("a", "b"),
    category_ids=(8, 7),
    ignored_ids=(),
)


def with_late(**extra):
    return json.dumps([each | extra if n > 20 else each for n, each in enumerate(ENTRIES)])


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr(results, "_PIECE", 250)


@pytest.mark.parametrize(
    ("text", "encoding", "in_pieces"),
    [
        (json.dumps(ENTRIES), "utf-8", True),
        (json.dumps(ENTRIES, indent=2) + "\r\n", "utf-8-sig", True),
        (json.dumps(ENTRIES), "utf-16", False),
        (with_late(note="}, {" * 20), "utf-8", False),
        (with_late(parts=[{}] * 20), "utf-8", False),
        (with_late(mask="x" * 900), "utf-8", False),
    ],
    ids=["plain", "indented", "utf-16", "braces in text", "nested", "long entries"],
)
def test_every_entry_is_read_once(text, encoding, in_pieces, tmp_path, monkeypatch):
    (path := tmp_path / "results.json").write_text(text, encoding)
    if in_pieces:
        monkeypatch.delattr(results, "read_json")
    for image, found in results.read_results(path, LABELS):
        own = [each for each in ENTRIES if each["image_id"] == image.id]
        assert found.xyxy.tolist() == [[each["bbox"][0], 2, each["bbox"][0] + 3, 6] for each in own]
        assert found.scores.tolist() == [each["score"] for each in own]
        assert found.labels.tolist() == [8 - each["category_id"] for each in own]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(ENTRIES)[:-1], "is not valid JSON"),
        (json.dumps(ENTRIES) * 2, "is not valid JSON: Extra data"),
        (json.dumps({"annotations": ENTRIES}), "is not a list of"),
        (with_late(score=None), "a value is null"),
        (with_late(image_id=9), "images that the labels lack: 9"),
    ],
    ids=["cut short", "two lists", "no list", "null", "unknown image"],
)
def test_a_late_fault_is_named(text, cause, tmp_path):
    (path := tmp_path / "results.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        results.read_results(path, LABELS)
