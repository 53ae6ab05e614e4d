"""Frames that are not decoded change nothing about those that are."""

import numpy as np
import pytest

from maritime_detr.media.frame import Decoded
from maritime_detr.media.skipping import Pace
from tests.media.clips import film, overwrite, places, read

X264, X265 = "keyint=10:scenecut=0:b-adapt=0:", "keyint=10:scenecut=0:log-level=none:pools=1:"
PLAIN = {"x264-params": X264 + "bframes=0"}


def paced(path, gap_s=0.51):
    got = read(path, pace=Pace(gap_s))
    return got, [event for event in got.events if isinstance(event, Decoded)]


def assert_as_in_a_full_read(path, decoded):
    whole = {frame.number: frame for frame in read(path).frames}
    for each in decoded:
        frame, expected = each.convert(), whole[each.number]
        assert vars(frame) | {"image": 0} == vars(expected) | {"image": 0}
        assert frame.damaged or np.array_equal(frame.image, expected.image)


def test_the_end_of_each_group_is_skipped_but_not_that_of_the_video(tmp_path):
    got, decoded = paced(video := film(tmp_path / "a.mp4", 30, **PLAIN))
    assert [each.number for each in decoded] == [*range(6), *range(10, 16), *range(20, 30)]
    assert sum(each.passed for each in decoded) == 8 and not got.losses
    assert_as_in_a_full_read(video, decoded)
    assert len(paced(video, 0.0)[1]) == 30 and len(paced(video, 9)[1]) == 20  # never more than half


@pytest.mark.parametrize(
    ("name", "codec", "options", "skips"),
    [
        ("a.ts", "h264", PLAIN, True),
        ("a.mkv", "h264", {"x264-params": X264 + "bframes=3"}, True),
        ("a.mp4", "h264", {"x264-params": X264 + "bframes=3:open-gop=1"}, True),
        ("a.mp4", "hevc", {"x265-params": X265 + "bframes=0:open-gop=0"}, True),
        ("a.mp4", "hevc", {"x265-params": X265 + "bframes=3:open-gop=1"}, True),
        ("a.mp4", "hevc", {"x265-params": X265 + "bframes=3:temporal-layers=3"}, True),
        ("a.mp4", "h264", {"x264-params": X264 + "bframes=0:intra-refresh=1"}, False),
        ("a.mp4", "h264", {"x264-params": X264 + "bframes=0:interlaced=1"}, False),
        ("a.avi", "h264", PLAIN, False),
        ("a.h264", "h264", PLAIN, False),
        ("a.mp4", "mpeg4", {}, False),
    ],
)
def test_the_decoded_frames_are_exact_and_near_enough(name, codec, options, skips, tmp_path):
    got, decoded = paced(video := film(tmp_path / name, 40, codec, **options))
    assert (len(decoded) < 40) == skips and not got.losses
    assert np.diff([each.time_s for each in decoded]).max() <= 0.51
    assert len(decoded) + sum(each.passed for each in decoded) == 40
    assert_as_in_a_full_read(video, decoded)


def test_a_hole_is_not_mistaken_for_skipped_frames(tmp_path):
    video = film(tmp_path / "a.mp4", ticks=[*range(18), *range(50, 72)], **PLAIN)
    assert paced(video)[0].spans == read(video).spans == [(pytest.approx(1.8, abs=0.1), 5)]


@pytest.mark.parametrize(("packet", "since_s"), [(10, 0.6), (12, 1.2)])
def test_a_loss_begins_after_the_last_good_frame_that_was_decoded(packet, since_s, tmp_path):
    start, size = places(video := film(tmp_path / "a.mp4", 40, **PLAIN))[packet]
    overwrite(video, start + size // 2, bytes(range(200))[: size // 3])
    got, decoded = paced(video)
    assert got.spans == [(since_s, 2)]
    assert_as_in_a_full_read(video, decoded)


@pytest.mark.parametrize("options", [{}, {"pix_fmt": "yuv420p10le"}, {"colorspace": "bt709"}])
def test_the_pixels_around_points_are_those_of_the_whole_frame(options, tmp_path):
    decoded = paced(film(tmp_path / "a.mp4", 2, size_hw=(240, 320), **options))[1][1]
    points = np.array([[5.0, 21], [203, 111], [330, 239]])
    parts, whole = decoded.around(points, 20), decoded.convert().image
    near = (abs(np.indices((320, 240)).T[:, :, None] - points) <= 20).all(3).any(2)
    assert np.abs(parts[near].astype(int) - whole[near]).max() <= 2
