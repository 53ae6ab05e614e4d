"""Reads a flight log: a table with a row for each moment."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ..fix import Fix, Recording, place, time_of
from .conventions import drop_zero_gimbal, refuse_restart
from .log_angles import read_attitudes
from .log_cells import (
    carried_on,
    plain,
    read_flags,
    read_numbers,
    refuse_doubtful_marks,
    refuse_row_of_units,
)
from .log_columns import check_names, places_of
from .log_profiles import PLAIN
from .log_table import Table, read_table
from .log_times import read_times


def _positions(table: Table) -> list[dict[str, Any]]:
    """Returns each row's position as the fields of a fix."""
    norths, easts = (
        read_numbers(table, name, -float("inf"), float("inf"), needed=True)
        for name in ("latitude", "longitude")
    )
    # Their digits show how they were rounded.
    as_written = table.columns["latitude"].factor == table.columns["longitude"].factor == 1
    cells = zip(table.cells["latitude"], table.cells["longitude"], strict=True)
    positions = []
    for line, north, east, written in zip(table.lines, norths, easts, cells, strict=True):
        if table.profile is PLAIN and (90 < abs(north or 0) <= 180 or abs(east or 0) > 180):
            raise InputError(
                f"{table.path}, line {line}: {north}, {east} is not a latitude and a longitude in "
                "degrees; name the right columns and their unit with --columns"
            )
        positions.append(place(*map(plain, written)) if as_written else place(north, east))
    if not any(positions):
        table.notices.append(f"{table.path}: no row has a position")
    return positions


def _heights(table: Table) -> list[float | None]:
    """Returns each row's height from take-off. A mere `altitude` gets a warning instead."""
    if "height" not in table.columns and (vague := places_of(("altitude", "alt"), table.headers)):
        header = table.headers[vague[0]].strip()
        table.notices.append(
            f"{table.path}: {header!r} is not used; if it is from take-off, "
            f"give --columns 'height={header}'"
        )
    return read_numbers(table, "height")


def read_flight_log(path: Path, mapping: Mapping[str, str], mount: str) -> Recording:
    """Reads an exporter's log by its profile, or any other by our plain names.

    Args:
        mapping: Headers by our names, which override the others.
        mount: With "airframe", a plain log's `yaw`, `pitch` and `roll` are the airframe's.
    """
    check_names(mapping)
    table = read_table(path, mapping)
    refuse_row_of_units(table)
    refuse_doubtful_marks(table)
    times, positions, heights = read_times(table), _positions(table), _heights(table)
    camera, airframe, looks_ahead = read_attitudes(table, mount)
    fovs, flags = read_numbers(table, "fov"), read_flags(table, "recording")
    zooms = carried_on(read_numbers(table, "zoom", 1, 1000), 1.0)
    fov_may_include_zoom = len(set(fovs) - {None}) > 1
    fixes = [
        Fix(
            time_s=time_s,
            height_m=heights[row],
            yaw_deg=camera["yaw"][row],
            pitch_deg=camera["pitch"][row],
            roll_deg=camera["roll"][row],
            fov_deg=fovs[row],
            clock=times.clocks[row],
            zoom=zooms[row],
            other_zoom=1.0 if fov_may_include_zoom and zooms[row] != 1 else None,
            airframe=airframe[row],
            looks_ahead=looks_ahead,
            recording=flags[row],
            **positions[row],
        )
        for row, time_s in enumerate(times.seconds)
        if time_s is not None
    ]
    refuse_restart([time_of(fix) for fix in fixes if fix.latitude is not None], path)
    fixes = drop_zero_gimbal(sorted(fixes, key=time_of), path, table.notices)
    return Recording(
        fixes,
        tuple(table.notices),
        starts_with_video=table.profile is PLAIN and times.counted and flags[0] is None,
    )
