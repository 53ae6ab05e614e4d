"""Marks contacts that are possibly one object, and works out the drift that this would mean.

Each contact is linked to at most one that ended before it began, and to one that began after it
ended. So a group of linked contacts never holds two that were seen at the same time.
"""

import cmath
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from .contacts import Contact, Sighting
from .geometry import offset_between, offsets_from
from .position import error_between

_USUAL_DRIFT_M_S, _MOST_DRIFT_M_S = 0.4, 1.5
_MOST_M = 500.0
_UNKNOWN_S = 60.0  # between sightings whose times do not compare
_COLOUR_NOISE, _MOST_FOR_COLOUR = 30.0, 4.0
_TRACKED_COST, _UNLINKED_COST = 2.0, 30.0
_CANDIDATES, _RECENT, _BLOCK = 10, 5000, 256


class Link(NamedTuple):
    """A contact may be the `earlier` one again, which then moved by `offset_m` in `seconds`."""

    earlier: int
    seconds: float | None
    offset_m: complex | None

    @property
    def drift(self) -> tuple[float, float] | None:
        """Its rate in metres a second, and its set: the bearing that it moved towards."""
        if not self.seconds or self.offset_m is None:
            return None
        velocity = self.offset_m / self.seconds
        return abs(velocity), math.degrees(cmath.phase(velocity)) % 360


def _table(sightings: Sequence[Sighting], origin: Sighting) -> dict[str, np.ndarray]:
    """Returns what is compared, as arrays. `time` is NaN without a clock to go by."""
    times = (each.moment.since(origin.moment) for each in sightings)
    return {
        "look": np.array([each.look for each in sightings]),
        "at": offsets_from(origin.position, [each.position for each in sightings]),
        "reel": np.array([each.moment.reel for each in sightings]),
        "time": np.array(list(times), float),
        "own time": np.array([each.moment.time_s for each in sightings], float),
        "effects": np.array([each.effects for each in sightings]),
        "radius": np.array([each.position.error_m for each in sightings]),
        "colour": np.array([[np.nan] * 3 if s.colour is None else s.colour for s in sightings]),
    }


def _by_position(contacts: Sequence[Contact]) -> Iterator[tuple[int, int, float]]:
    """Yields (later id, earlier id, cost) for the contacts of one kind that drift could join."""
    heads = sorted((c for c in contacts if c.first.position.error_m), key=lambda c: c.first.look)
    tails = sorted((c for c in contacts if c.latest.position.error_m), key=lambda c: c.latest.look)
    if not (heads and tails):
        return
    origin = next((c.first for c in heads if c.first.moment.clock), heads[0].first)
    new, old = _table([c.first for c in heads], origin), _table([c.latest for c in tails], origin)

    def apart_s(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        own, common = (new[name][rows] - old[name][columns] for name in ("own time", "time"))
        seconds = np.where(new["reel"][rows] == old["reel"][columns], own, common)
        return np.nan_to_num(abs(seconds), nan=_UNKNOWN_S)

    for start in range(0, len(heads), _BLOCK):
        rows = np.arange(start, min(start + _BLOCK, len(heads)))[:, None]
        end = int(np.searchsorted(old["look"], new["look"][rows[-1, 0]]))
        columns = np.arange(max(0, end - _RECENT), end)
        rough = 1 + new["radius"][rows] / 10 + _USUAL_DRIFT_M_S * apart_s(rows, columns)
        costs = (abs(new["at"][rows] - old["at"][columns]) / rough) ** 2 / 2 + 2 * np.log(rough)
        costs[old["look"][columns] >= new["look"][rows]] = np.inf
        if len(columns) > _CANDIDATES:
            columns = columns[np.argpartition(costs, _CANDIDATES)[:, :_CANDIDATES]]
        rows, columns = (each.ravel() for each in np.broadcast_arrays(rows, columns))
        seconds, metres = apart_s(rows, columns), abs(new["at"][rows] - old["at"][columns])
        error_m = error_between(new["effects"][rows], old["effects"][columns], seconds)
        reach_m = np.minimum(2 + 3 * error_m + _MOST_DRIFT_M_S * seconds, _MOST_M)
        variance = 1 + error_m**2 + (_USUAL_DRIFT_M_S * seconds) ** 2
        unlike = ((new["colour"][rows] - old["colour"][columns]) / _COLOUR_NOISE) ** 2
        costs = metres**2 / variance / 2 + np.log(variance)
        costs += np.minimum(np.nansum(unlike, 1) / 2, _MOST_FOR_COLOUR)
        for index in np.flatnonzero(
            (metres < reach_m) & (old["look"][columns] < new["look"][rows])
        ):
            yield heads[rows[index]].id, tails[columns[index]].id, costs[index]


def find_links(contacts: Sequence[Contact]) -> dict[int, Link]:
    """Returns the likeliest links, each by its later contact's id."""
    by_id, kinds = {contact.id: contact for contact in contacts}, dict[str | None, list[Contact]]()
    for contact in contacts:
        kinds.setdefault(None if contact.is_person else contact.label, []).append(contact)
    costs = {(new, old): cost for kind in kinds.values() for new, old, cost in _by_position(kind)}
    for contact in contacts:
        if contact.follows in by_id:
            pair = contact.id, contact.follows or 0
            costs[pair] = min(costs.get(pair, _TRACKED_COST), _TRACKED_COST)
    if not costs:
        return {}
    # Each contact also has a column of its own, for being linked to nothing.
    count = max(by_id) + 1
    costs |= {(number, count + number): _UNLINKED_COST for number in range(count)}
    weights = 1 + np.round(100 * np.array([*costs.values()]))
    graph = coo_array((weights, np.array([*costs], np.int32).T), (count, 2 * count)).tocsr()
    links = {}
    for later, earlier in np.transpose(min_weight_full_bipartite_matching(graph)).tolist():
        if earlier < count:
            then, now = by_id[earlier].latest, by_id[later].first
            placed = then.position.error_m and now.position.error_m
            offset_m = offset_between(then.position, now.position) if placed else None
            links[later] = Link(earlier, now.moment.since(then.moment), offset_m)
    return links


def group(contacts: Sequence[Contact], links: dict[int, Link]) -> list[list[Contact]]:
    """Returns the groups of linked contacts, each in the order seen, the best evidence first."""
    groups: dict[int, list[Contact]] = {}
    for contact in sorted(contacts, key=lambda each: each.id):
        link = links.get(contact.id)
        groups[contact.id] = groups.pop(link.earlier) if link else []
        groups[contact.id].append(contact)
    return sorted(
        groups.values(), key=lambda members: (min(c.rank for c in members), members[0].id)
    )
