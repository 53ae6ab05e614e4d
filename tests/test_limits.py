"""Large inputs: what is held for them, and what is refused."""

import platform
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.optim import LinearLR, OneCycleLR
from PIL import Image

from maritime_detr import InputError
from maritime_detr.labels.coco import read_coco
from maritime_detr.media import feed
from maritime_detr.media.sources import find_sources
from maritime_detr.survey import Errors, render, run
from maritime_detr.training.schedule import _step_to
from maritime_detr.training.train import train
from tests.flights import boxes_at, fix_of, fly, pixels_of
from tests.tiny import edit_json, run_python, tiny_config


def test_a_label_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "a.json").open("wb") as file:
        file.truncate(3 * 10**9)
    with pytest.raises(InputError, match=r"3\.0 GB, over the limit of 2 GB"):
        read_coco(tmp_path / "a.json")


def test_too_many_objects_for_a_whole_frame_are_refused_before_the_first_step(scenes, tmp_path):
    root = shutil.copytree(scenes, tmp_path / "data")
    edit_json(
        root / "annotations/instances_train.json",
        lambda data: data.update(annotations=data["annotations"][:1] * 5001),
    )
    with pytest.raises(InputError, match="5,001 objects, over the limit of 5,000"):
        train(tiny_config(root), tmp_path / "run")


@pytest.mark.parametrize(("budget", "ahead"), [(10**6, 4), (1000, 2)])
def test_fewer_large_photos_are_decoded_ahead(budget, ahead, tmp_path, monkeypatch):
    for number in range(6):
        Image.new("RGB", (30, 20)).save(tmp_path / f"{number}.png")
    decoded, decode = [], feed.read_image
    monkeypatch.setattr(feed, "WAITING_BYTES", budget)
    monkeypatch.setattr(feed, "read_image", lambda path: decoded.append(path) or decode(path))
    footage = feed.feed(find_sources([tmp_path], Path("out")), None, print, [])
    next(footage)
    footage.close()  # which waits for what was begun
    assert len(decoded) == ahead


def test_thousands_of_namesakes_each_get_an_output(tmp_path):
    paths = [tmp_path / str(number) / "x.jpg" for number in range(2000)]
    for path in paths:
        path.parent.mkdir()
        path.touch()
    outputs = [source.output.name for source in find_sources(paths, Path("out"))]
    assert outputs == ["x.jpg", *(f"x_{number}.jpg" for number in range(2, 2001))]


def test_a_thousand_swimmers_are_found_again_on_a_second_pass(tmp_path):
    points = np.mgrid[-36:36:25j, -70:70:40j].reshape(2, -1).T
    frames = [
        (60.0 * n, boxes_at(pixels_of(points, *pose)), fix_of(*pose))
        for n, pose in enumerate([(0, 0, 120, 0, -90), (3, 4, 125, 180, -90)])
    ]
    contacts = fly(tmp_path, frames).contacts
    assert len(contacts) == 1000 and all(contact.sightings == 2 for contact in contacts)


def test_a_survey_keeps_the_best_of_too_many_detections_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "_MOST_DETECTIONS", 2)
    found = boxes_at([(100, 100), (300, 100), (500, 100)])
    found.scores[:] = 0.3, 0.9, 0.6
    survey = fly(tmp_path, [(0, found, None)])
    assert [contact.best.score for contact in survey.contacts] == [0.9, 0.6]
    assert "only the 2 most confident" in (tmp_path / "report.html").read_text()


def test_a_report_of_too_many_contacts_says_where_the_rest_are(tmp_path, monkeypatch):
    monkeypatch.setattr(render, "_MOST_CARDS", 2)
    fly(tmp_path, [(0, boxes_at([(100, 100), (300, 100), (500, 100)]), fix_of(0, 0, 50, 0, -90))])
    page = (tmp_path / "report.html").read_text()
    assert page.count("<article") == 2 and "first 2 of 3" in page and "3 unconfirmed" in page
    assert (tmp_path / "contacts.gpx").read_text().count("<wpt") == 3


def test_a_lasting_disagreement_widens_old_contacts_only_when_it_grows(tmp_path):
    frames = [(60.0 * n, boxes_at([(300, 100)]), fix_of(500 * n, 0, 50, 0, -90)) for n in range(3)]
    contacts = fly(tmp_path, frames)._contacts
    radii = []
    for yaw_deg in 20, 10, 40:
        contacts.widen(Errors(yaw_deg=yaw_deg), after_frame=0)
        radii.append([each.located.position.error_m for each in contacts.by_id.values()])
    agreed, *doubted = np.transpose(radii)
    assert np.ptp(agreed) == 0
    assert all(2 * agreed[0] < first == second < third for first, second, third in doubted)


@pytest.mark.parametrize(
    "make",
    [
        lambda optimizer: OneCycleLR(optimizer, 1.0, total_steps=500, by_epoch=False, end=500),
        lambda optimizer: LinearLR(optimizer, 0.1, by_epoch=False, begin=5, end=50),
    ],
)
def test_leaping_through_a_schedule_equals_stepping(make):
    leaping, stepping = (make(torch.optim.SGD([torch.zeros(1)], 1.0)) for _ in range(2))
    for target in 1, 2, 7, 7, 140, 499, 520, 600:
        _step_to(leaping, target)
        for _ in range(target - stepping._global_step):
            stepping.step()
        assert leaping.get_last_value() == stepping.get_last_value()
        assert (leaping._global_step, leaping.last_step) == (target, stepping.last_step)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the gaps are glibc's")
def test_the_gaps_between_kept_results_are_given_back():
    code = """
import psutil
from maritime_detr.core.memory import Gaps, reuse_freed_memory
reuse_freed_memory()
gaps = Gaps()
gaps.release()
kept = [b"x" * size for _ in range(200) for size in (10**6, 10**5)][1::2]
before = psutil.Process().memory_info().rss
gaps.release()
print(before - psutil.Process().memory_info().rss)
"""
    assert int(run_python("-c", code)) > 150 * 10**6
