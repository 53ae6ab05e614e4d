"""What the user names, as sources and losses."""

import os
from pathlib import Path

import pytest

from maritime_detr import InputError
from maritime_detr.core.events import Notice
from maritime_detr.core.images import write_drawing
from maritime_detr.media.frame import Frame
from maritime_detr.media.sources import find_sources
from maritime_detr.media.video_writer import VideoWriter
from tests.media.clips import scene


def touch(folder, names):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_files_come_once_and_in_natural_order(tmp_path):
    touch(tmp_path, "10.jpg 9.JPG d10/a.png d2/a.h264 z.flv z.srt ._9.jpg .hidden/a.jpg")
    (tmp_path / "link.jpg").symlink_to("9.JPG")
    sources, told = find_sources([tmp_path / "z.flv", tmp_path, tmp_path / "d2/../10.jpg"])
    assert not told and [(str(source.relative), source.kind) for source in sources] == [
        ("z.flv", "video"),
        ("9.JPG", "photo"),
        ("10.jpg", "photo"),
        ("d2/a.h264", "video"),
        ("d10/a.png", "photo"),
    ]


def test_formats_that_are_not_read_are_losses_unless_a_jpeg_shows_the_same(tmp_path):
    touch(tmp_path, "a.JPG a.DNG a.heic a.insv b.HEIC d/a.dng e.xyz f.pdf")
    sources, (*losses, notice) = find_sources([tmp_path])
    assert [(Path(loss.source).name, loss.cause.split()[0]) for loss in losses] == [
        ("a.insv", "360°"),
        ("b.HEIC", "HEIC"),
        ("a.dng", "raw"),
    ]
    assert len(sources) == 1 and "e.xyz" in notice.text and "f.pdf" in notice.text
    for name in "d", "d/a.dng":
        assert find_sources([tmp_path / name]) == ([], losses[2:])


def test_unreadable_folders_and_broken_links_are_losses(tmp_path, monkeypatch):
    touch(tmp_path, "a.jpg locked/b.jpg")
    (tmp_path / "card").symlink_to("unplugged")
    (tmp_path / "loop").symlink_to(".")
    scandir = os.scandir

    def guarded(path):
        if Path(path).name == "locked":
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    sources, (folder, link) = find_sources([tmp_path])
    assert folder.source == str(tmp_path / "locked") and "Permission denied" in folder.cause
    assert "broken link to unplugged" in link.cause and len(sources) == 1


def test_our_drawings_are_left_out_unless_they_are_named(tmp_path):
    touch(tmp_path, "a.jpg found/detections.json")
    write_drawing(drawing := tmp_path / "found/a.jpg", scene(0))
    writer = VideoWriter(tmp_path / "b.mp4")
    writer.write(Frame(scene(0), None))
    writer.close()
    (source,), (notice,) = find_sources([tmp_path])
    assert source.origin == tmp_path / "a.jpg"
    assert isinstance(notice, Notice) and "b.mp4" in notice.text and str(drawing) in notice.text
    assert find_sources([drawing])[0][0].origin == drawing


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["gone.jpg"], "no image, video or folder at gone.jpg"),
        (["logs"], "logs holds no image or video"),
        (["rtsp://cam/live", "logs"], "a stream does not wait"),
        (["http://pilot:S3@cam/live"], "the streams that are read are rtsp, .*; not http://cam$"),
        ([Path("rtsp://pilot:S3@cam/live")], "not rtsp:/cam$"),
    ],
)
def test_bad_names_are_refused(tmp_path, monkeypatch, names, message):
    touch(tmp_path, "logs/a.csv")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        find_sources(names)
