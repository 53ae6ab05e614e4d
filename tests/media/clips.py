"""Makes small videos, damages them, and reads them back."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np

from maritime_detr.core.events import Loss, Notice
from maritime_detr.media.feed import feed
from maritime_detr.media.frame import Finished, Frame
from maritime_detr.media.sources import find_sources

SEA, ORANGE = (140, 90, 30), (0, 120, 255)
_OPTIONS = {
    "h264": {"preset": "veryfast", "crf": "14", "x264-params": "keyint=10:scenecut=0:b-adapt=0"},
    "hevc": {
        "preset": "ultrafast",
        "crf": "14",
        "x265-params": "keyint=10:scenecut=0:log-level=none:pools=1:frame-threads=1",
    },
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "g": "10"},
}


@cache
def _waves(size_hw):
    noise = np.random.default_rng(0).normal(0, 30, size_hw).astype(np.float32)
    return (cv2.GaussianBlur(noise, (0, 0), 0.7)[..., None] + SEA).clip(0, 255).astype(np.uint8)


def scene(number, size_hw=(96, 160)):
    """Returns a sea with an orange square, both 2 px further right in each frame."""
    image = np.roll(_waves(size_hw), 2 * number, 1)
    image[16:32, 2 * (number % 64) :][:, :16] = ORANGE
    return image


def number_in(image):
    """Returns the number of the scene that a picture shows, modulo 64."""
    return round(cv2.boundingRect(cv2.inRange(image, (0, 70, 170), (90, 170, 255)))[0] / 2)


def film(
    path, count=40, codec="h264", *, size_hw=(96, 160), ticks=None, audio_s=0, setup=None, **muxing
):
    """Writes 10 frames a second, with a key frame in each. `ticks` are other times, in tenths."""
    with av.open(str(path), "w", container_options=muxing.pop("muxer", {})) as container:
        pix_fmt = muxing.pop("pix_fmt", "yuvj420p" if codec == "mjpeg" else "yuv420p")
        options = _OPTIONS.get(codec, {"g": "10"}) | muxing
        stream = container.add_stream(codec, 10, options, height=size_hw[0], width=size_hw[1])
        stream.codec_context.pix_fmt = pix_fmt
        if setup:
            setup(stream)
        sound = container.add_stream("aac", 44100, layout="mono") if audio_s else None
        for number, tick in enumerate(ticks or range(count)):
            picture = av.VideoFrame.from_ndarray(scene(number, size_hw), "bgr24")
            picture.pts, picture.time_base = tick, Fraction(1, 10)
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
        if sound:
            silence = np.zeros((1, round(44100 * audio_s)), np.float32)
            samples = av.AudioFrame.from_ndarray(silence, "fltp", "mono")
            samples.sample_rate, samples.pts = 44100, 0
            container.mux([*sound.encode(samples), *sound.encode()])
    return path


def places(path, keys_only=False):
    """Returns where each of a video's packets starts in the file, and its size."""
    with av.open(str(path)) as container:
        packets = container.demux(video=0)
        return [(p.pos, p.size) for p in packets if p.size and (p.is_keyframe or not keys_only)]


def overwrite(path, position, data):
    """Replaces some of a file's bytes."""
    with path.open("r+b") as file:
        file.seek(position)
        file.write(data)


def cut(path, size):
    """Keeps only a file's first bytes."""
    path.write_bytes(path.read_bytes()[:size])


@dataclass
class Read:
    """All that the feed yields for some files."""

    events: list

    def _all(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    frames = property(lambda self: self._all(Frame))
    losses = property(lambda self: self._all(Loss))
    notices = property(lambda self: [notice.text for notice in self._all(Notice)])
    finished = property(lambda self: self._all(Finished))
    numbers = property(lambda self: [frame.number for frame in self.frames])
    times = property(lambda self: [frame.time_s for frame in self.frames])
    damaged = property(lambda self: [frame.number for frame in self.frames if frame.damaged])
    spans = property(lambda self: [(loss.start_s, loss.end_s) for loss in self.losses])


def read(*names, **options):
    """Feeds the named files to their end."""
    return Read(list(feed(find_sources(names)[0], **options)))
