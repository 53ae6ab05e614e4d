"""Colour and thermal pictures each reach a model made for them, or are named as not searched."""

import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from benchmarks.simulated_files import write_video
from maritime_detr import InputError
from maritime_detr.cli import main
from maritime_detr.core import model_files
from maritime_detr.inference.card import ModelCard
from maritime_detr.inference.export_file import Export
from maritime_detr.inference.routing import Router, Spare
from maritime_detr.media.feed import feed
from maritime_detr.media.frame import Frame
from maritime_detr.media.sources import find_sources
from maritime_detr.survey import read_survey
from maritime_detr.survey.searcher import _together
from tests.flights import MODEL, boxes_at, north_at, scene, surveyed

BOTH = ["colour", "thermal"]
SEA = scene(north_at(0)(0), [(0, 0)], (90, 160))


def sea(size_hw=(90, 160)):
    return cv2.resize(SEA, size_hw[::-1])


def grey(size_hw=(90, 160)):
    return cv2.cvtColor(cv2.cvtColor(sea(size_hw), cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)


def ironbow(size_hw=(90, 160)):
    return cv2.applyColorMap(cv2.equalizeHist(grey(size_hw)[..., 0]), cv2.COLORMAP_INFERNO)


def sepia():
    brightness = cv2.equalizeHist(grey((720, 1280))[..., 0])
    return (brightness[..., None] * (0.7, 0.88, 1)).astype(np.uint8)


def save(path, image, **metadata):
    Image.fromarray(image[..., ::-1] if image.ndim == 3 else image).save(path, **metadata)
    return path


def dji(camera):
    return {"xmp": f'<a drone-dji:ImageSource="{camera}"/>'.encode()}


class Model:
    """Finds one object of its first class in every picture, and keeps the pictures."""

    def __init__(self, imagery, classes=("swimmer",), people=("swimmer",)):
        self.card, self.class_names = ModelCard("test", classes, people, imagery), classes
        self.path, self.images = MODEL, []

    def __call__(self, image):
        self.images.append(image)
        return replace(boxes_at((40, 40)), class_names=self.class_names)


def route(router, *paths):
    return list(router.route(feed(find_sources(paths)[0])))


@pytest.mark.parametrize(
    ("name", "image", "metadata", "kinds"),
    [
        ("a.jpg", sea, {}, ["colour"]),
        ("a.jpg", ironbow, dji("InfraredCamera"), ["thermal"]),
        ("DJI_0001_T.JPG", grey, dji("ZoomCamera"), ["colour"]),
        ("a.jpg", sea, {"xmp": b'<a Camera:BandName="LWIR"/>'}, ["thermal"]),
        ("a.jpg", sea, {"extra": b"\xff\xe1\0\x0aFLIR\0\1\0\0"}, ["thermal"]),
        ("DJI_20270102100000_0001_T.JPG", ironbow, {}, ["thermal"]),
        ("IRX_0001.jpg", sea, {}, ["thermal"]),
        ("DJI_0001_W.JPG", lambda: grey((512, 640)), {}, ["colour"]),
        ("DJI_0001_take2.jpg", sea, {}, ["colour"]),
        ("DJI_0001_R.jpg", lambda: sea((1500, 2000)), {}, BOTH),
        ("a.tif", lambda: grey()[..., 0].astype("f"), {}, ["thermal"]),
        ("a.png", lambda: grey()[..., 0] + np.uint16(7000), {}, ["thermal"]),
        ("a.tif", lambda: grey((720, 1280))[..., 0] * np.uint16(256), {}, BOTH),
        ("a.jpg", lambda: grey((512, 640)), {}, ["thermal"]),
        ("a.jpg", lambda: sea((512, 640)), {}, BOTH),
        ("a.jpg", lambda: grey((1080, 1920)), {}, BOTH),
        ("a.jpg", lambda: grey((1500, 2000)), {}, ["colour"]),
        ("a.jpg", ironbow, {}, BOTH),
        ("a.jpg", sepia, {}, BOTH),
        ("a.jpg", lambda: np.hstack([sea(), grey()]), {}, BOTH),
    ],
)
def test_which_models_get_a_picture(name, image, metadata, kinds, tmp_path):
    path = save(tmp_path / name, image(), **metadata)
    for first, second in BOTH, BOTH[::-1]:
        router = Router({first: Model(first)}, Spare(second, lambda kind=second: Model(kind)))
        (frame,) = (event for event in route(router, path) if isinstance(event, Frame))
        assert sorted(name for name, _, _ in router.inputs(frame)) == kinds
        assert (second in router.models) == (second in kinds)  # it is opened only if needed


def test_a_colour_model_searches_grey_footage_and_one_of_unknown_imagery_everything(tmp_path):
    dusk = write_video(tmp_path / "dusk.mp4", [grey()] * 3, 1)
    stored = surveyed(dusk, tmp_path / "a", detect=Model("colour"))
    assert stored.about["frames_searched"] == 3 and not stored.about["losses"]
    assert sum("may be colour or thermal" in note for note in stored.notes) == 1
    photo = save(tmp_path / "DJI_0001_T.JPG", ironbow())
    stored = surveyed([dusk, photo], tmp_path / "b", detect=Model(None))
    assert stored.about["frames_searched"] == 4 and not any("thermal" in n for n in stored.notes)


def test_the_part_of_a_video_that_no_model_suits_is_named_with_its_times(tmp_path):
    video = write_video(tmp_path / "a.mp4", [grey()] * 2 + [sea()] * 3 + [grey()], 1)
    stored = surveyed(video, tmp_path / "out", detect=Model("thermal"))
    assert stored.about["frames"] == 3
    assert [(loss["start_s"], loss["end_s"]) for loss in stored.about["losses"]] == [(2, 5)]


def test_the_user_may_say_what_the_footage_is(tmp_path):
    photo, model = save(tmp_path / "DJI_0001_T.JPG", sea()), Model("colour")
    assert surveyed(photo, tmp_path / "a", detect=model, imagery="colour").contacts
    with pytest.raises(InputError, match=r"--imagery is thermal, but .* is for colour"):
        surveyed(photo, tmp_path / "b", detect=model, imagery="thermal")


@pytest.fixture
def card(tmp_path):
    """A memory card with a colour and a thermal photo."""
    (folder := tmp_path / "card").mkdir()
    save(folder / "DJI_0001_W.JPG", sea())
    save(folder / "DJI_0001_T.JPG", ironbow())
    return folder


@pytest.mark.parametrize(
    ("people", "expected"),
    [
        (None, {"kopf": True, "warm": True}),
        (["swimmer"], {"kopf": False, "warm": True}),
        (["car"], {"kopf": True, "warm": False}),
    ],
)
def test_each_card_says_who_its_people_are_also_after_resuming(people, expected, card, tmp_path):
    colour = Model("colour", ("kopf", "swimmer"), ("kopf",))
    thermal = Model("thermal", ("warm", "car"), ("warm",))
    options = {"detect": colour, "other": thermal, "people": people}
    surveyed(card, tmp_path / "out", max_frames=1, **options)
    stored = surveyed(card, tmp_path / "out", resume=True, **options)
    assert {row["label"]: row["person"] for row in stored.contacts} == expected
    assert not np.ptp(thermal.images[0], axis=2).any() and np.ptp(colour.images[0], axis=2).any()
    assert any("record in white-hot" in note for note in stored.notes)


def test_a_doubtful_picture_keeps_both_models_finds(tmp_path):
    thermal = Model("thermal", ("warm", "swimmer"), ("warm",))
    photo = save(tmp_path / "a.png", grey())
    stored = surveyed(photo, tmp_path / "out", detect=Model("colour"), other=thermal)
    assert [(row["label"], row["person"]) for row in stored.contacts] == [
        ("swimmer", True),
        ("warm", True),
    ]


def test_two_models_scores_for_each_class_keep_their_classes():
    first = replace(boxes_at((9, 9)), class_names=("a", "b"), class_scores=np.array([[0.8, 0.3]]))
    second = replace(first, class_names=("c", "a"), scores=np.array([0.9]))
    found = _together([first, replace(second, class_scores=np.array([[0.9, 0.1]]))])
    assert (found.class_names, found.names) == (("a", "b", "c"), ["c", "a"])
    assert found.class_scores.tolist() == [[0.1, 0, 0.9], [0.8, 0.3, 0]]


@pytest.fixture
def weights(tmp_path, monkeypatch):
    """Stands in for the shipped models."""
    export = Export.read(MODEL)
    for name, imagery in ("sea", "colour"), ("thermal", "thermal"):
        model = replace(export, card=replace(export.card, name=name, imagery=imagery))
        (tmp_path / f"{name}.onnx").write_bytes(model.to_bytes())
    monkeypatch.setattr(model_files, "WEIGHTS", tmp_path)
    return tmp_path


def command(*arguments):
    try:
        return main([*map(str, arguments), "--score-thr", "0"]) or 0
    except SystemExit as stop:
        return stop.code


@pytest.mark.parametrize("models", [["sea"], ["thermal"], ["sea", "thermal"]])
def test_the_shipped_models_share_a_card_of_both(models, card, weights):
    assert command("predict", *models, card, "--out", weights / "out") == 0
    rows = json.loads((weights / "out/detections.json").read_text())
    assert {(Path(row["source"]).stem[-1], row.get("model", models[0])) for row in rows} == {
        ("W", "sea"),
        ("T", "thermal"),
    }
    assert len(list((weights / "out").glob("*.jpg"))) == 2


@pytest.mark.parametrize("name", ["predict", "survey"])
@pytest.mark.parametrize(("model", "left"), [("sea.onnx", "T"), ("thermal.onnx", "W")])
def test_a_model_alone_names_the_other_kind(name, model, left, card, weights, capsys):
    assert command(name, weights / model, card, "--out", weights / "out") == 1
    assert f"DJI_0001_{left}.JPG was not searched: it is " in capsys.readouterr().err
    if name == "survey":
        assert read_survey(weights / "out").about["frames"] == 1


def test_a_shipped_model_that_cannot_take_over_is_named(card, weights, capsys):
    (weights / "thermal.onnx").write_bytes(b"\x08 cut")
    assert command("survey", "sea", card, "--out", weights / "out") == 1
    assert "thermal cannot take over" in capsys.readouterr().err
