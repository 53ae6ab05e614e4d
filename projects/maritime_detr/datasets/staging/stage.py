"""Decides what is done to each training crop."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Protocol

import cv2
import numpy as np

from ...core.errors import InputError
from ...labels.people import names_people
from ..pool import Scene
from . import craft, decoys
from .canvas import PX_PER_M, Canvas
from .chance import Bank, between, chance, log_between, one_of
from .figures import draw_swimmer
from .sprites import Collage, Sprite, cut_out
from .textures import Textures, turned
from .water import add_foam, add_glint, add_stains, change_ground, change_water
from .weather import add_weather, through_camera

_CLASS_OF_KIND = {
    "boat": r"boat|vessel|kayak",
    "board": r"board$|floating",
    "buoy": r"^b[ou]{2}y|floating",
    "ring": r"life.?(ring|b[ou]{2}y|saving)|floating",
}
_CELL_PX = 36  # a crowd has one person in each such square; a window has a query for each 32 px


class Frames(Protocol):
    """The real frames that a `Stage` borrows from."""

    def any_with_objects(self) -> Scene | None:
        """Returns a frame with objects, if there is one."""

    def any_negative(self) -> Scene | None:
        """Returns a frame with nothing to find, if there is one."""


@dataclass(frozen=True)
class Shares:
    """The share of crops that each change is made to.

    Attributes:
        untouched: The share of crops with objects that get no change, to teach the data's own look.
        water: Another colour of water, other waves and a bottom; or another colour of land.
        surface: Glint; faint stains; and a third as often, foam.
        weather: Rain, haze, dusk, glare or noise.
        camera: A chance of blur, sharpening, loss of colour and compression.
        people: A few more objects. A crop that has none gets them twice as often.
        crowds: A crowd.
        decoys: Weed, rocks, foam, sparkles, litter on land, and bits of other frames.
        drawn: The share of pasted objects that are drawn, and not cut from other frames.
        craft: The share of drawn objects that are boards, kayaks, boats, buoys or rings.
    """

    untouched: float = 0.3
    water: float = 0.6
    surface: float = 0.35
    weather: float = 0.3
    camera: float = 0.8
    people: float = 0.4
    crowds: float = 0.04
    decoys: float = 0.45
    drawn: float = 0.6
    craft: float = 0.3

    @classmethod
    def checked(cls, given: Mapping[str, float]) -> "Shares":
        """Returns the shares in a config, and refuses unknown names and values outside 0 to 1."""
        names = [field.name for field in fields(cls)]
        for name, share in given.items():
            if name not in names:
                raise InputError(f"stage has no share {name}; it has {', '.join(names)}")
            if not (isinstance(share, int | float) and 0 <= share <= 1):
                raise InputError(f"stage.{name} is a share from 0 to 1, not {share!r}")
        return cls(**given)


def label_of_kinds(classes: Sequence[str]) -> dict[str, int]:
    """Returns, for each kind of drawn thing, the first class whose name means it."""
    labels: dict[str, int] = {}
    for label, name in reversed([*enumerate(classes)]):
        kinds = [kind for kind, words in _CLASS_OF_KIND.items() if re.search(words, name.lower())]
        labels |= dict.fromkeys(["person"] if names_people(name) else kinds, label)
    return labels


class Stage:
    """Changes a crop's water and weather, and pastes objects and decoys into it.

    Args:
        size: The side of the crops.
        classes: Their names say which drawn things can be labelled. The others are not drawn,
            except boards, which carry people.
    """

    def __init__(self, size: int, classes: Sequence[str], frames: Frames, shares: Shares) -> None:
        self._size, self._frames, self._shares = size, frames, shares
        self._textures, self._labels = Textures(size), label_of_kinds(classes)
        self._people = [label for label, name in enumerate(classes) if names_people(name)]
        things = [
            ({"person"}, craft.draw_board),
            ({"person"}, craft.draw_board),
            ({"person", "boat"}, craft.draw_kayak),
            ({"boat"}, craft.draw_boat),
            ({"buoy"}, craft.draw_buoy),
            ({"ring"}, craft.draw_ring),
        ]
        self._things = [draw for kinds, draw in things if kinds <= self._labels.keys()]
        self._swimmers = Bank(partial(self._drawn, [draw_swimmer]), 12, 512)
        self._craft = Bank(partial(self._drawn, self._things), 24, 256)
        self._cut_outs = Bank(self._cut_object, 6, 512)
        self._decoys = Bank(self._decoy, 12, 512)
        self._litter = Bank(decoys.draw_litter, 6, 256)

    def __call__(self, crop: Scene, on_land: bool = False, mined: bool = False) -> Scene:
        """Returns the changed crop. Land and mined false alarms get no water and no people."""
        shares = self._shares
        if len(crop.labels) and chance(shares.untouched):
            return crop
        picture = np.ascontiguousarray(crop.image.transpose(2, 0, 1), np.float32)
        collage = Collage(picture, crop.xyxy, crop.labels)
        if on_land and chance(shares.water):
            change_ground(picture)
        if on_land:
            self._add_decoys(collage, self._litter)
        elif not mined:
            self._fill(collage)
        if chance(shares.weather):
            add_weather(picture, self._textures)
        image = cv2.merge([*picture.clip(0, 255).astype(np.uint8)])
        return Scene(
            through_camera(image) if chance(shares.camera) else image,
            np.array(collage.boxes, np.float32).reshape(-1, 4),
            np.array(collage.labels, np.int64),
        )

    def _fill(self, collage: Collage) -> None:
        shares, picture, empty = self._shares, collage.picture, not collage.labels
        strength = 1.0 if empty else 0.35
        if chance(shares.water):
            change_water(picture, self._textures, self._ground(), strength)
        if chance(shares.surface):
            add_stains(picture, self._textures, strength)
        if chance(shares.surface / 3):
            add_foam(picture, self._textures, strength)
        if chance(shares.surface):
            add_glint(picture, self._textures, strength)
        self._add_decoys(collage, self._decoys)
        if chance(shares.crowds):
            self._add_crowd(collage)
        elif chance(shares.people * (1 + empty)):
            px_per_m = log_between(8, 48)
            for _ in range(int(log_between(1, 8))):
                if sprite := self._object(px_per_m * between(0.8, 1.25), others=shares.craft):
                    collage.paste(sprite, self._anywhere())

    def _add_decoys(self, collage: Collage, bank: Bank[Sprite]) -> None:
        for _ in range(int(log_between(1, 7)) if chance(self._shares.decoys) else 0):
            decoy = bank()
            zoom = log_between(8, 60) / max(decoy.pixels.shape[:2])
            collage.paste(decoy.resized(min(zoom, 2)), self._anywhere())

    def _add_crowd(self, collage: Collage) -> None:
        """Spreads people over the whole crop, who may all look alike."""
        px_per_m, step = log_between(8, 26), _CELL_PX * between(1, 1.5)
        alike, disorder = self._object(px_per_m) if chance(0.3) else None, between(0, 0.5) * step
        xs, ys = (np.arange(between(0, step), self._size, step) for _ in range(2))
        for x in xs:
            for y in ys:
                if sprite := alike or self._object(px_per_m):
                    dx, dy = between(-disorder, disorder), between(-disorder, disorder)
                    collage.paste(sprite, (x + dx, y + dy))

    def _anywhere(self) -> tuple[float, float]:
        return between(0, self._size), between(0, self._size)

    def _object(self, px_per_m: float, others: float = 0.0) -> Sprite | None:
        """Returns an object to paste at about that scale, or None if there is none to cut out.

        It is a person, except that a drawn object is a craft with probability `others`.
        """
        if chance(self._shares.drawn):
            if self._things and chance(others):
                sprite = self._craft()
                fitting = 0.9 * self._size / max(sprite.pixels.shape[:2])
                return sprite.resized(min(px_per_m / PX_PER_M, fitting))
            if self._people:
                return self._swimmers().resized(px_per_m / PX_PER_M)
        if (cut := self._cut_outs()) is None:
            return None
        length = (cut.xyxy[0, 2:] - cut.xyxy[0, :2]).max()
        return cut.resized(min(1.4, max(0.4, 1.2 * px_per_m / length)))

    def _drawn(self, choices: Sequence[Callable[[], Canvas]]) -> Sprite:
        # A camera that exposes for dark water burns out what is sunlit.
        return one_of(choices)().sprite(self._labels, exposure=max(1.0, log_between(0.6, 1.9)))

    def _cut_object(self) -> Sprite | None:
        """Cuts a whole person who touches no other object out of a recent frame.

        If no class is a class of people, it takes any object.
        """
        if (frame := self._frames.any_with_objects()) is None:
            return None
        low, high = frame.xyxy[:, :2], frame.xyxy[:, 2:]
        usable = (low > 1).all(1) & (high < np.array(frame.image.shape[1::-1]) - 1).all(1)
        usable &= (high - low).max(1) < self._size / 2
        usable &= np.isin(frame.labels, self._people or frame.labels)
        for index in np.random.permutation(np.flatnonzero(usable))[:4]:
            if ((low < high[index] + 2) & (high > low[index] - 2)).all(1).sum() == 1:
                return cut_out(frame.image, frame.xyxy[index], frame.labels[index])
        return None

    def _decoy(self) -> Sprite:
        """Returns a distractor, which is drawn or cut from the background of a frame.

        Those are cut out as people are, so that the model cannot take a cut edge for a person.
        """
        frame = self._frames.any_negative() if chance(0.5) else self._frames.any_with_objects()
        if frame is not None and chance(0.4):
            sides = np.array([log_between(8, 40), log_between(8, 40)])
            low = np.random.random(2) * (frame.image.shape[1::-1] - sides).clip(0)
            near = (frame.xyxy[:, :2] < low + sides + 12) & (frame.xyxy[:, 2:] > low - 12)
            if not near.all(1).any():
                return cut_out(frame.image, np.concatenate([low, low + sides]), None)
        return decoys.draw_decoy()

    def _ground(self) -> np.ndarray | None:
        frame = self._frames.any_negative()
        if frame is None or min(frame.image.shape[:2]) < self._size:
            return None
        top, left = (int(between(0, side - self._size)) for side in frame.image.shape[:2])
        part = frame.image[top : top + self._size, left : left + self._size]
        return np.ascontiguousarray(turned(part.transpose(2, 0, 1)), np.float32)
