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
_OWN_DRIFT_M_S = 0.1  # of one object, against the others
_LEAST_DRIFT_S = 2.0  # over less time, a rate would only show the noise of the boxes
_TELLING_S = 5.0  # a shorter link shows errors, not drift
_SIGMAS = 2.45  # errors alone give a longer offset 5 times in 100
_MOST_M = 500.0
_UNKNOWN_S = 60.0  # between sightings whose times do not compare
_COLOUR_NOISE, _MOST_FOR_COLOUR = 30.0, 4.0
_TRACKED_COST, _UNLINKED_COST = 2.0, 30.0
_CANDIDATES, _RECENT = 12, 5000  # a contact is tried with so many, of those that ended last
_BLOCK = 256
_CANDIDATE = np.dtype(
    [
        *(("later", int), ("earlier", int), ("offset", complex)),
        *(("seconds", float), ("error", float), ("unlike", float)),
    ]
)


class Link(NamedTuple):
    """A contact may be the `earlier` one again, which then moved by `offset_m` in `seconds`.

    Attributes:
        error_m: The standard deviation of `offset_m`, each way.
    """

    earlier: int
    seconds: float | None
    offset_m: complex | None
    error_m: float = 0.0

    @property
    def drift(self) -> tuple[float, float] | None:
        """Its rate in metres a second, and its set: the bearing that it moved towards.

        It is None if the positions' errors could explain the offset, or if nothing drifts so fast.
        """
        if abs(self.seconds or 0) < _LEAST_DRIFT_S or self.offset_m is None:
            return None
        velocity = self.offset_m / (self.seconds or 1)
        if abs(self.offset_m) < _SIGMAS * self.error_m or abs(velocity) > _MOST_DRIFT_M_S:
            return None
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


def _candidates(contacts: Sequence[Contact]) -> Iterator[np.ndarray]:
    """Yields arrays of `_CANDIDATE`, for the contacts of one kind that drift could join."""
    heads = sorted((c for c in contacts if c.first.position.error_m), key=lambda c: c.first.look)
    tails = sorted((c for c in contacts if c.latest.position.error_m), key=lambda c: c.latest.look)
    if not (heads and tails):
        return
    origin = next((c.first for c in heads if c.first.moment.clock), heads[0].first)
    new, old = _table([c.first for c in heads], origin), _table([c.latest for c in tails], origin)
    new["id"], old["id"] = (np.array([c.id for c in side]) for side in (heads, tails))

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
        pairs = np.zeros(len(rows), _CANDIDATE)
        pairs["later"], pairs["earlier"] = new["id"][rows], old["id"][columns]
        pairs["seconds"] = seconds = apart_s(rows, columns)
        pairs["offset"] = new["at"][rows] - old["at"][columns]
        pairs["error"] = error_between(new["effects"][rows], old["effects"][columns], seconds)
        unlike = ((new["colour"][rows] - old["colour"][columns]) / _COLOUR_NOISE) ** 2
        pairs["unlike"] = np.minimum(np.nansum(unlike, 1) / 2, _MOST_FOR_COLOUR)
        reach_m = np.minimum(2 + 3 * pairs["error"] + _MOST_DRIFT_M_S * seconds, _MOST_M)
        yield pairs[(abs(pairs["offset"]) < reach_m) & (old["look"][columns] < new["look"][rows])]


def _costs(pairs: np.ndarray, drift: complex, spread_m_s: float) -> dict[tuple[int, int], float]:
    """Returns the log odds against each pair, if everything drifts at about that velocity."""
    variance = 1 + pairs["error"] ** 2 + (spread_m_s * pairs["seconds"]) ** 2
    costs = abs(pairs["offset"] - drift * pairs["seconds"]) ** 2 / variance / 2
    costs = (costs + np.log(variance) + pairs["unlike"]).clip(max=_UNLINKED_COST - 1)
    return dict(zip(pairs[["later", "earlier"]].tolist(), costs.tolist(), strict=True))


def _match(costs: dict[tuple[int, int], float], contacts: Sequence[Contact]) -> dict[int, int]:
    """Returns the earlier id for each later one, one to one, at the least cost in all."""
    for contact in contacts:
        if contact.follows:
            pair = contact.id, contact.follows
            costs[pair] = min(costs.get(pair, _TRACKED_COST), _TRACKED_COST)
    # Each contact also has a column of its own, for being linked to nothing.
    count = max(contact.id for contact in contacts) + 1
    costs |= {(number, count + number): _UNLINKED_COST for number in range(count)}
    weights = 1 + np.round(1e4 * np.array([*costs.values()]))
    graph = coo_array((weights, np.array([*costs], np.int32).T), (count, 2 * count)).tocsr()
    pairs = np.transpose(min_weight_full_bipartite_matching(graph)).tolist()
    return {later: earlier for later, earlier in pairs if earlier < count}


def _match_kind(contacts: Sequence[Contact]) -> dict[int, int]:
    """Matches once to learn how the water carries things, and again with that drift allowed for."""
    pairs = np.concatenate([np.zeros(0, _CANDIDATE), *_candidates(contacts)])
    matched = _match(_costs(pairs, 0, _USUAL_DRIFT_M_S), contacts)
    chosen = [
        matched.get(later) == earlier for later, earlier in pairs[["later", "earlier"]].tolist()
    ]
    telling = pairs[np.array(chosen, bool) & (pairs["seconds"] > _TELLING_S)]
    if len(telling) < 2:
        return matched
    drift = telling["offset"].sum() / telling["seconds"].sum()
    return _match(_costs(pairs, drift, _OWN_DRIFT_M_S), contacts)


def find_links(contacts: Sequence[Contact]) -> dict[int, Link]:
    """Returns the likeliest links, each by its later contact's id."""
    by_id, kinds = {contact.id: contact for contact in contacts}, dict[str | None, list[Contact]]()
    for contact in contacts:
        kinds.setdefault(None if contact.is_person else contact.label, []).append(contact)
    links = {}
    for later, earlier in (pair for kind in kinds.values() for pair in _match_kind(kind).items()):
        then, now = by_id[earlier].latest, by_id[later].first
        placed = then.position.error_m and now.position.error_m
        offset_m = offset_between(then.position, now.position) if placed else None
        seconds, error_m = now.moment.since(then.moment), 0.0
        if placed and now.effects is not None and then.effects is not None:
            error_m = float(error_between(now.effects, then.effects, seconds or 0))
        links[later] = Link(earlier, seconds, offset_m, error_m)
    return links


def group(contacts: Sequence[Contact], links: dict[int, Link]) -> list[list[Contact]]:
    """Returns the groups of linked contacts, by their best evidence, each in the order seen."""
    groups: dict[int, list[Contact]] = {}
    for contact in sorted(contacts, key=lambda each: each.id):
        link = links.get(contact.id)
        groups[contact.id] = groups.pop(link.earlier) if link else []
        groups[contact.id].append(contact)
    return sorted(
        groups.values(), key=lambda members: (min(c.rank for c in members), members[0].id)
    )
