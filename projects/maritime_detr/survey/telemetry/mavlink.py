"""Reads MAVLink messages, live or recorded, as records of telemetry."""

import math
from collections import defaultdict, deque
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as dialect
from scipy.spatial.transform import Rotation

from ...core.sender_clock import SenderClock
from ..fix import STALE_S, Angles, Doubt, Fix, place, time_of
from ..geometry import angles_of
from .mavlink_camera import CameraView

READ = {
    getattr(dialect, f"MAVLINK_MSG_ID_{name}"): name.lower()
    for name in (
        *("HEARTBEAT", "SYSTEM_TIME", "GLOBAL_POSITION_INT", "GPS_RAW_INT", "ATTITUDE"),
        *("GIMBAL_DEVICE_ATTITUDE_STATUS", "MOUNT_ORIENTATION", "MOUNT_STATUS"),
        *("CAMERA_FOV_STATUS", "CAMERA_SETTINGS", "CAMERA_CAPTURE_STATUS"),
    )
}
"""The messages that are read, by their ids."""

OLDEST_GIMBAL = 2
"""The kind, in the keys of `System.gimbals`, of the records that come from MOUNT_STATUS."""

_ON_THE_GROUND = {
    *(dialect.MAV_TYPE_GCS, dialect.MAV_TYPE_ANTENNA_TRACKER),
    *(dialect.MAV_TYPE_SURFACE_BOAT, dialect.MAV_TYPE_GROUND_ROVER),
}
_GIMBAL_NUMBERS = {154: 1, 171: 2, 172: 3, 173: 4, 174: 5, 175: 6}  # by component
_CAMERA_NUMBERS = {100: 1, 101: 2, 102: 3, 103: 4, 104: 5, 105: 6}
_MOST_DEVICES = 6
_NO_HEADING = 65535
_EARLIEST_UTC_S, _LATEST_UTC_S = 1e9, 4e9  # an autopilot without GPS counts from 1970
_USUAL_ACCURACY_M, _SIGMAS = 3.0, 2.5
# Being at a limit, or without a manager, does not make a gimbal's angles wrong.
_HARMLESS = 0b111 | dialect.GIMBAL_DEVICE_ERROR_FLAGS_NO_MANAGER
_NO_FIX = "the aircraft's GPS has no fix"
_FAILED = "the gimbal reports a failure"


def _number(message: Any, field: str, by_component: dict[int, int]) -> int:
    """Returns which gimbal or camera a message is of, by its own field or else by its sender."""
    number = getattr(message, field, 0) or message.get_srcComponent()
    return by_component.get(number, number if number <= _MOST_DEVICES else 1)


class System:
    """Collects one MAVLink system's records. Their `time_s` is the time of sending, on our clock.

    Attributes:
        places: The positions, by the component that sent them; likewise the airframe's `attitudes`.
        gimbals: The gimbals' angles, by (kind of message, gimbal's number). A lower kind is more
            reliable. In a record that `looks_ahead`, yaw is measured from the aircraft's heading.
        cameras: By their numbers.
        utc_s: The Unix time at 0 on our clock, once the aircraft knows it.
    """

    def __init__(self) -> None:
        self.places, self.attitudes = (defaultdict[int, deque[Fix]](deque) for _ in range(2))
        self.gimbals = defaultdict[tuple[int, int], deque[Fix]](deque)
        self.cameras = defaultdict[int, CameraView](CameraView)
        self.utc_s: float | None = None
        self.is_aircraft = True
        # Each component counts from its own start.
        self._clocks = defaultdict[int, SenderClock](lambda: SenderClock(STALE_S))
        self._no_fix, self._doubt = False, Doubt()
        self._recording: bool | None = None

    def take(self, message: Any, arrival_s: float) -> None:
        """Takes a message that is in `READ`."""
        time_s = arrival_s
        if boot_ms := getattr(message, "time_boot_ms", 0):
            time_s = self._clocks[message.get_srcComponent()].add(boot_ms / 1000, arrival_s)
        getattr(self, f"_{READ[message.get_msgId()]}")(message, time_s)

    def forget(self, before_s: float) -> None:
        """Drops older records, apart from the last of each kind."""
        kinds = self.places, self.attitudes, self.gimbals
        views = (camera.records for camera in self.cameras.values())
        for records in [*views, *(each for kind in kinds for each in kind.values())]:
            while len(records) > 1 and time_of(records[0]) < before_s:
                records.popleft()

    def _record(self, time_s: float, **fields: Any) -> Fix:
        problem = _NO_FIX if self._no_fix else None
        return Fix(time_s, recording=self._recording, problem=problem, **fields)

    def _heartbeat(self, message: Any, _: float) -> None:
        if message.autopilot != dialect.MAV_AUTOPILOT_INVALID or not self.places:
            self.is_aircraft = message.type not in _ON_THE_GROUND

    def _system_time(self, message: Any, time_s: float) -> None:
        from_autopilot = message.get_srcComponent() == min(self.places, default=1)
        if from_autopilot and _EARLIEST_UTC_S < message.time_unix_usec / 1e6 < _LATEST_UTC_S:
            self.utc_s = message.time_unix_usec / 1e6 - time_s

    def _gps_raw_int(self, message: Any, _: float) -> None:
        self._no_fix = message.fix_type < dialect.GPS_FIX_TYPE_2D_FIX
        accuracy_m = message.h_acc / 1000
        self._doubt = Doubt(_SIGMAS * accuracy_m * (_USUAL_ACCURACY_M < accuracy_m < 1e6))

    def _global_position_int(self, message: Any, time_s: float) -> None:
        if not (where := place(message.lat / 1e7, message.lon / 1e7)):
            return
        heading = None if message.hdg == _NO_HEADING else (message.hdg / 100, 0.0, 0.0)
        fields = where | {"height_m": message.relative_alt / 1000, "doubt": self._doubt}
        self.places[message.get_srcComponent()].append(
            self._record(time_s, airframe=heading, **fields)
        )
        for camera in self.cameras.values():
            camera.hold(time_s)

    def _attitude(self, message: Any, time_s: float) -> None:
        yaw, pitch, roll = map(math.degrees, (message.yaw, message.pitch, message.roll))
        if math.isfinite(yaw + pitch + roll):
            record = self._record(time_s, airframe=(yaw % 360, pitch, roll))
            self.attitudes[message.get_srcComponent()].append(record)

    def _gimbal(self, kind: int, message: Any, time_s: float, angles: Angles, ahead: bool) -> None:
        number = _number(message, "gimbal_device_id", _GIMBAL_NUMBERS)
        if math.isfinite(sum(angles)):
            yaw, pitch, roll = angles
            record = self._record(time_s, yaw_deg=yaw, pitch_deg=pitch, roll_deg=roll)
            if getattr(message, "failure_flags", 0) & ~_HARMLESS:
                record = record._replace(problem=_FAILED)
            self.gimbals[kind, number].append(record._replace(looks_ahead=ahead))

    def _gimbal_device_attitude_status(self, message: Any, time_s: float) -> None:
        if not 0.5 < math.hypot(*message.q) < 2:
            return
        # ArduPilot sets the lock beside the vehicle's frame, and then means the frame.
        ahead = bool(message.flags & dialect.GIMBAL_DEVICE_FLAGS_YAW_IN_VEHICLE_FRAME)
        north = (
            dialect.GIMBAL_DEVICE_FLAGS_YAW_IN_EARTH_FRAME | dialect.GIMBAL_DEVICE_FLAGS_YAW_LOCK
        )
        axes = Rotation.from_quat(message.q, scalar_first=True).as_matrix()
        self._gimbal(0, message, time_s, angles_of(axes), ahead or not message.flags & north)

    def _mount_orientation(self, message: Any, time_s: float) -> None:
        ahead = math.isfinite(message.yaw)
        yaw = message.yaw if ahead else message.yaw_absolute
        self._gimbal(1, message, time_s, (yaw, message.pitch, message.roll), ahead)

    def _mount_status(self, message: Any, time_s: float) -> None:
        pitch, roll, yaw = (getattr(message, f"pointing_{axis}") / 100 for axis in "abc")
        if pitch or roll or yaw:  # an autopilot without a gimbal sends zeros
            self._gimbal(OLDEST_GIMBAL, message, time_s, (yaw, pitch, roll), True)

    def _camera(self, message: Any) -> CameraView:
        return self.cameras[_number(message, "camera_device_id", _CAMERA_NUMBERS)]

    def _camera_fov_status(self, message: Any, time_s: float) -> None:
        if 0 < message.hfov < 180:
            self._camera(message).take_fov(message.hfov, time_s)

    def _camera_settings(self, message: Any, time_s: float) -> None:
        if math.isfinite(message.zoomLevel):
            self._camera(message).take_level(message.zoomLevel, time_s)

    def _camera_capture_status(self, message: Any, _: float) -> None:
        self._recording = bool(message.video_status)
