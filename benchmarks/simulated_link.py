"""A simulated aircraft's live links: its video and its MAVLink, sent on loopback."""

import socket
import time
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from scipy.spatial.transform import Rotation

from benchmarks.simulated_files import write_video
from benchmarks.simulator import PLANE

FRAMES = {"vehicle": 32, "vehicle, locked": 48, "north": 64, "locked": 16, "follows": 0}
"""A gimbal's flags, by the frame of its yaw."""

_FORMATS = {"rtmp": "flv", "udp": "mpegts", "rtp": "rtp"}
_BOOTED_S, _GIMBAL_BOOTED_S = 600, 45  # before the flight


def free_port() -> int:
    """Returns an even port that is free for UDP, with the next one, as RTP needs."""
    while True:
        with socket.socket(type=socket.SOCK_DGRAM) as one, socket.socket(type=one.type) as two:
            one.bind(("127.0.0.1", 0))
            try:
                two.bind(("127.0.0.1", (port := one.getsockname()[1]) ^ 1))
            except OSError:
                continue
            return port & ~1


def wait_until(due_s: float) -> None:
    """Sleeps until a time by `time.monotonic`."""
    time.sleep(max(0, due_s - time.monotonic()))


def write_clip(path: Path, images: Iterable[np.ndarray], fps: int, **options: str) -> Path:
    """Encodes BGR images as a live encoder would, with a key frame each second."""
    live = {"tune": "zerolatency", "g": str(fps), "sc_threshold": "0"}
    return write_video(path, images, fps, **live | options)


def send_video(
    clip: Path, address: str, numbers: Iterable[int], due_s: Callable[[int], float]
) -> None:
    """Sends a clip's frames over one connection, each when it is due. The clip repeats."""
    kind = _FORMATS[address.partition(":")[0]]
    options = (
        {"tcp_nodelay": "1"} if kind == "flv" else {"pkt_size": "1316", "localaddr": "127.0.0.1"}
    )
    settings = {"flush_packets": "1", "max_delay": "0"}
    with av.open(clip) as source, av.open(address, "w", kind, options, settings) as out:
        track = source.streams.video[0]
        packets = [(bytes(each), each.is_keyframe) for each in source.demux(track) if each.size]
        stream, first = out.add_stream_from_template(track), None
        for number in numbers:
            data, key = packets[number % len(packets)]
            packet, first = av.Packet(data), number if first is None else first
            packet.stream, packet.is_keyframe = stream, key
            packet.pts = packet.dts = number - first
            packet.time_base = Fraction(1, round(float(track.guessed_rate)))
            wait_until(due_s(number))
            out.mux(packet)


def packed(message: Any, system: int = 1, component: int = 1) -> bytes:
    """Returns a message as its sender puts it on the wire."""
    return message.pack(mavlink.MAVLink(None, system, component))


def messages(
    time_s: float, pose: np.ndarray, airframe: np.ndarray, frame: str | None, utc_s: float
) -> Iterator[bytes]:
    """Yields what an aircraft says at one moment.

    Args:
        pose: The camera's, as the simulator has it.
        airframe: Its yaw, pitch and roll in degrees.
        frame: One of `FRAMES`, "orientation" or "mount" for the older messages, or None for a
            camera without a gimbal.
    """
    north, east, height, yaw, pitch, roll, fov = pose
    boot_ms, gimbal_ms = (round(1000 * (time_s + s)) for s in (_BOOTED_S, _GIMBAL_BOOTED_S))
    longitude, latitude = (round(1e7 * each) for each in PLANE(east, north, inverse=True))
    heights, heading = (round(1000 * (height + s)) for s in (25, 0)), airframe[0] % 360
    place = latitude, longitude, *heights, 0, 0, 0, int(100 * heading)
    yield packed(mavlink.MAVLink_global_position_int_message(boot_ms, *place))
    yield packed(mavlink.MAVLink_attitude_message(boot_ms, *np.radians(airframe[::-1]), 0, 0, 0))
    yield packed(mavlink.MAVLink_system_time_message(round(1e6 * utc_s), boot_ms))
    view = *[0] * 6, [1, 0, 0, 0], fov, 0
    yield packed(mavlink.MAVLink_camera_fov_status_message(gimbal_ms, *view), component=100)
    if frame not in ("north", "locked"):
        yaw = (yaw - heading + 180) % 360 - 180
    if frame in FRAMES:
        q = Rotation.from_euler("ZYX", [yaw, pitch, roll], degrees=True).as_quat(scalar_first=True)
        status = 0, 0, gimbal_ms, FRAMES[frame], q, 0, 0, 0, 0
        yield packed(mavlink.MAVLink_gimbal_device_attitude_status_message(*status), component=154)
    elif frame == "orientation":
        yield packed(mavlink.MAVLink_mount_orientation_message(boot_ms, roll, pitch, yaw))
    elif frame == "mount":
        angles = (round(100 * each) for each in (pitch, roll, yaw))
        yield packed(mavlink.MAVLink_mount_status_message(0, 0, *angles))


def send_telemetry(port: int, said: Iterable[tuple[float, Iterable[bytes]]]) -> bytes:
    """Sends each group of messages when it is due, and returns all that was sent back."""
    with socket.socket(type=socket.SOCK_DGRAM) as radio:
        radio.bind(("127.0.0.1", 0))
        for due_s, group in said:
            wait_until(due_s)
            for data in group:
                radio.sendto(data, ("127.0.0.1", port))
        radio.settimeout(0.2)
        try:
            return radio.recv(2**16)
        except TimeoutError:
            return b""


def write_tlog(path: Path, said: Iterable[tuple[float, Iterable[bytes]]]) -> Path:
    """Writes each group of messages under its Unix time."""
    entries = (round(1e6 * utc_s).to_bytes(8) + data for utc_s, group in said for data in group)
    path.write_bytes(b"".join(entries))
    return path
