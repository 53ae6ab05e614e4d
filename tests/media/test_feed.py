"""The feed: its order, limits, resuming and closing."""

import struct
import threading
import time

import numpy as np
import pytest
from PIL import Image

from maritime_detr.core.events import Loss
from maritime_detr.media import feed, video_reader
from maritime_detr.media.frame import Finished, Frame
from maritime_detr.media.sources import find_sources
from tests.media.clips import cut, film, overwrite, places, read, scene


@pytest.fixture
def damaged(tmp_path):
    """A video whose second second is damaged."""
    path = film(tmp_path / "damaged.mkv")
    overwrite(path, places(path, keys_only=True)[1][0] + 500, bytes(1000))
    return path


@pytest.mark.filterwarnings("error")
def test_each_source_ends_with_finished_whether_or_not_it_was_read(tmp_path, capfd):
    for name in "1.png", "2.jpg":
        Image.fromarray(scene(0)).save(tmp_path / name)
    cut(tmp_path / "2.jpg", 2000)
    film(tmp_path / "3.mp4", 2)
    (tmp_path / "4.jpg").write_bytes(b"\0\0\0\x18ftypheic")
    got = read(tmp_path)
    photo, cut_photo, video = [Frame, Finished], [Frame, Loss, Finished], [Frame, Frame, Finished]
    assert list(map(type, got.events)) == [*photo, *cut_photo, *video, Loss, Finished]
    assert [frame.damaged for frame in got.frames] == [False, True, False, False]
    assert "cut short" in got.losses[0].cause and "HEIC" in got.losses[1].cause
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("sizes", "named"), [([(64, 48)], 1), ([(32, 24)], 0), ([(32, 24), (64, 48)], 1)]
)
def test_the_later_pages_of_a_tiff_are_named_but_not_a_preview(tmp_path, sizes, named):
    pages = [Image.new("RGB", size) for size in sizes]
    Image.new("RGB", (64, 48)).save(tmp_path / "a.tif", save_all=True, append_images=pages)
    got = read(tmp_path)
    assert len(got.frames) == 1 and not got.damaged
    assert ["only the first was read" in loss.cause for loss in got.losses] == [True] * named


def test_a_tiffs_mask_is_no_loss(tmp_path):
    path, mask = tmp_path / "a.tif", Image.new("1", (64, 48))
    Image.new("RGB", (64, 48)).save(path, save_all=True, append_images=[mask])
    # The second page's photometric interpretation becomes 4, as GDAL writes its masks.
    black_is_zero, as_mask = (struct.pack("<HHII", 262, 3, 1, value) for value in (1, 4))
    assert black_is_zero in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(black_is_zero, as_mask))
    assert len((got := read(path)).frames) == 1 and not got.losses


def test_max_frames_is_for_each_video_and_closes_an_open_loss(tmp_path, damaged):
    got = read(damaged, film(tmp_path / "b.mp4", 15), max_frames=15)
    assert got.numbers == [*range(15)] * 2 and got.spans == [(1, 1.5)]
    assert len(got.finished) == 2


@pytest.mark.parametrize("first", [1, 14, 25, 99])
def test_a_resumed_video_is_as_a_full_read_gives_it(damaged, monkeypatch, first):
    full, converted, convert = read(damaged), [], video_reader.upright_bgr
    monkeypatch.setattr(video_reader, "upright_bgr", lambda *p: converted.append(1) or convert(*p))
    got = read(damaged, start={full.frames[0].source: first})
    assert got.losses == full.losses and len(converted) == len(got.frames)
    for resumed, frame in zip(got.frames, full.frames[first:], strict=True):
        assert np.array_equal(resumed.image, frame.image)
        assert vars(resumed) | {"image": 0} == vars(frame) | {"image": 0}


def test_a_photo_that_was_done_is_not_read_again(tmp_path):
    (tmp_path / "a.jpg").touch()
    (source,), _ = find_sources([tmp_path])
    assert read(tmp_path, start={source: 1}).events == [Finished(source)]


@pytest.mark.parametrize(("budget", "ahead"), [(10**6, 4), (1000, 2)])
def test_fewer_large_photos_are_decoded_ahead(budget, ahead, tmp_path, monkeypatch):
    for number in range(6):
        Image.new("RGB", (30, 20)).save(tmp_path / f"{number}.png")
    decoded, decode = [], feed.read_photo
    monkeypatch.setattr(feed, "WAITING_BYTES", budget)
    monkeypatch.setattr(feed, "read_photo", lambda path: decoded.append(path) or decode(path))
    events = feed.feed(find_sources([tmp_path])[0])
    next(events)
    time.sleep(0.2)
    events.close()
    assert len(decoded) == ahead


def test_closing_is_quick_even_while_a_video_skips_ahead(tmp_path, monkeypatch):
    sources, _ = find_sources([film(tmp_path / "a.mp4", 2), film(tmp_path / "b.mp4", 100)])
    add, threads = video_reader._Timeline.add, threading.active_count()
    monkeypatch.setattr(video_reader._Timeline, "add", lambda *args: time.sleep(0.03) or add(*args))
    events = feed.feed(sources, start={sources[1]: 99})
    next(events)
    began = time.monotonic()
    events.close()
    assert time.monotonic() - began < 1.5 and threading.active_count() == threads
