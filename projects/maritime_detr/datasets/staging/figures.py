"""Draws people in the water from a jointed skeleton, in any pose and seen from any side.

A few recordings show a few people in the same clothes. These add bare skin, wetsuits and life
jackets, and people who swim, float, tread water, wade and paddle.
"""

import math
from typing import NamedTuple

import numpy as np

from .canvas import Canvas, bright_colour, rotation
from .chance import between, chance, colour_among, log_between, one_of

_SKINS = ((165, 190, 235), (130, 160, 215), (100, 135, 195), (75, 105, 160), (50, 65, 100))
_HAIRS = ((20, 20, 25), (25, 30, 40), (35, 50, 75), (80, 120, 155), (150, 150, 155))
_DARKS = ((25, 25, 25), (45, 35, 30), (70, 40, 25), (60, 60, 60))
_JACKETS = ((20, 100, 250), (35, 35, 220), (30, 210, 240))


class Bone(NamedTuple):
    """A rounded rod between two points, in metres, and the part of the outfit that covers it."""

    start: np.ndarray
    end: np.ndarray
    radius: float
    part: str


def _outfit() -> dict[str, np.ndarray]:
    skin, hair = colour_among(_SKINS), colour_among(_HAIRS)
    top, bottom = (colour_among(_DARKS) if chance(0.45) else bright_colour() for _ in range(2))
    outfit = dict.fromkeys(("face", "chest", "belly", "arm", "forearm", "thigh", "shin"), skin)
    outfit |= {"hair": bright_colour() if chance(0.15) else hair, "hips": bottom}
    kind = np.random.random()
    if kind < 0.2:  # a wetsuit
        outfit |= dict.fromkeys(outfit.keys() - {"face", "hair"}, colour_among(_DARKS))
    elif kind < 0.5:  # clothes
        covered = ("chest", "belly", "arm", "forearm")[: one_of((2, 3, 4))]
        outfit |= dict.fromkeys(covered, top)
        outfit |= dict.fromkeys(("thigh", "shin")[: one_of((0, 1, 2))], bottom)
    elif kind < 0.65:  # a swimsuit
        outfit |= dict.fromkeys(one_of((("chest",), ("chest", "belly"))), bottom)
    if chance(0.15):
        outfit["chest"] = outfit["belly"] = colour_among(_JACKETS)
    return outfit


def _direction(outward: float, forward: float, side: int) -> np.ndarray:
    """Returns a limb's unit direction, from its angles to the vertical in radians."""
    level = math.cos(forward)
    return np.array(
        [side * math.sin(outward) * level, math.sin(forward), -math.cos(outward) * level]
    )


def _skeleton(seated: bool) -> list[Bone]:
    """Returns the bones of an upright body that faces +y, with its neck at the origin."""
    girth, up = between(0.85, 1.25), np.array([0.0, 0.0, 1.0])
    bones = [
        Bone(0.12 * up + (0, 0.02, 0), 0.14 * up + (0, 0.02, 0), 0.09, "face"),
        Bone(0.14 * up - (0, 0.02, 0), 0.18 * up - (0, 0.01, 0), 0.098, "hair"),
    ]
    alike = chance(0.5)
    for side in -1, 1:
        if side < 0 or not alike:
            raised, reach, elbow = between(0.1, 2.9), between(-0.2, 0.9), between(-0.3, 1.2)
            spread, knee = between(0, 0.8) ** 2, between(0, 1.1) ** 2
            stride = between(1.1, 1.6) if seated else between(-0.2, 0.6)
        across = np.array([side * girth, 0.0, 0.0])
        waist, hip = 0.05 * across - 0.3 * up, 0.075 * across - 0.56 * up
        shoulder = 0.18 * across - 0.06 * up
        arm = shoulder + 0.29 * _direction(raised * (0.4 if seated else 1), reach, side)
        hand = arm + 0.38 * _direction(raised + elbow * one_of((-1, 1)), reach + elbow / 2, side)
        leg = hip + 0.43 * _direction(spread, stride, side)
        foot = leg + 0.5 * _direction(spread * between(-0.5, 1), stride - knee, side)
        bones += [
            Bone(0.09 * across - 0.1 * up, waist, 0.1 * girth, "chest"),
            Bone(waist, 0.06 * across - 0.44 * up, 0.095 * girth, "belly"),
            Bone(hip, hip + (leg - hip) * between(0.1, 0.5), 0.1 * girth, "hips"),
            Bone(shoulder, arm, 0.05 * girth, "arm"),
            Bone(arm, hand, 0.038 * girth, "forearm"),
            Bone(hip + (leg - hip) * 0.3, leg, 0.07 * girth, "thigh"),
            Bone(leg, foot, 0.05 * girth, "shin"),
        ]
    return bones


def _draw(canvas: Canvas, bones: list[Bone], turn: np.ndarray, neck: np.ndarray) -> None:
    outfit, size = _outfit(), between(0.8, 1.05)
    ends = np.array([(bone.start, bone.end) for bone in bones]) @ turn.T * size + neck
    radii = np.array([bone.radius for bone in bones]) * size
    canvas.rods(ends, radii, np.array([outfit[bone.part] for bone in bones]), "person")


def draw_swimmer() -> Canvas:
    """Draws one person who swims, floats, treads water or wades."""
    canvas = Canvas(reach_m=1.9, clarity_m=log_between(0.15, 2.0))
    pose = np.random.random()
    if pose < 0.5:  # along the surface, face down or up
        lean, height = between(1.15, 1.57) * one_of((-1, -1, 1)), between(-0.08, 0.03)
    elif pose < 0.82:  # head and shoulders
        lean, height = between(-0.9, 0.7), between(-0.1, 0.08)
    else:  # standing in the shallows
        lean, height = between(-0.4, 0.1), between(0.2, 1.2)
    turn = rotation(0, lean) @ rotation(2, between(-0.4, 0.4))
    neck = np.array([0, -0.5 * math.sin(lean), height])
    if chance(0.4):
        canvas.splash(neck * (1, between(-1.5, 1), 0), between(0.25, 0.7))
    _draw(canvas, _skeleton(seated=False), turn, neck)
    if chance(0.25):
        canvas.splash(np.array([between(-0.4, 0.4), between(-0.9, 0.9), 0]), between(0.1, 0.3))
    return canvas


def draw_rider(canvas: Canvas, along_m: float, poses: tuple[str, ...]) -> None:
    """Draws a person who is "lying", "seated" or "standing" on a deck that points along y."""
    pose = one_of(poses)
    lean, height = {"lying": (-1.5, 0.25), "seated": (0.0, 0.7), "standing": (-0.15, 1.45)}[pose]
    turn = rotation(0, lean + between(-0.3, 0.2) * (pose != "lying"))
    neck = np.array([0, along_m + 0.5 * (pose == "lying"), height])
    _draw(canvas, _skeleton(seated=pose == "seated"), turn, neck)
