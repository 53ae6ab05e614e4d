"""Draws what else floats: boards, kayaks, small boats, buoys and life rings.

A board or kayak with someone on it gets no box of its own. The two would share a centre, and so
a query, and it is the person who must be found.
"""

import math

import numpy as np

from .canvas import Canvas, bright_colour
from .chance import between, chance, colour_among, one_of
from .figures import draw_rider

_SIGNALS = ((20, 100, 250), (35, 35, 220), (30, 210, 240), (240, 240, 240), (60, 160, 40))
_DECKS = ((235, 235, 230), (170, 170, 170), (60, 55, 50), (110, 150, 180), (150, 90, 40))
_ROUND = np.linspace(0, 2 * math.pi, 24)


def _hull(length: float, beam: float, height: float, stern: float, along: float = 0) -> np.ndarray:
    """Returns a hull's outline, pointed at the bow and `stern` times the beam wide at the stern."""
    y = np.linspace(-1, 1, 13)
    x = np.where(y < 0, 1 - (1 - stern) * y**2, (1 - y**2) ** between(0.4, 0.9))
    side = np.column_stack([x * beam / 2, along + y * length / 2, np.full_like(y, height)])
    return np.vstack([side, side[::-1] * (-1, 1, 1)])


def _paddle(canvas: Canvas, along: float) -> None:
    half = np.array([between(0.5, 1), between(-0.7, 0.7), between(-0.3, 0.3)])
    ends = np.add([[-half, half], [0.75 * half, half]], (0, along + 0.3, 0.5))
    canvas.rods(ends, np.array([0.015, 0.07]), np.array([colour_among(_DECKS), bright_colour()]))


def draw_board() -> Canvas:
    """Draws a surfboard or paddleboard, mostly with someone on it."""
    canvas, length, beam = Canvas(2.4), between(1.9, 3.6), between(0.5, 0.85)
    ridden = chance(0.8)
    canvas.plate(_hull(length, beam, 0.08, 0.45), bright_colour(), None if ridden else "board")
    if chance(0.6):
        pad = _hull(length * between(0.3, 0.8), beam * between(0.2, 0.8), 0.09, 0.8, -0.15)
        canvas.plate(pad, bright_colour() if chance(0.5) else colour_among(_DECKS))
    if ridden:
        draw_rider(canvas, along := between(-0.4, 0.2), ("lying", "seated", "standing"))
        if chance(0.4):
            _paddle(canvas, along)
    return canvas


def draw_kayak() -> Canvas:
    """Draws a kayak with up to two paddlers."""
    canvas, length, beam = Canvas(2.7), between(2.8, 4.8), between(0.6, 0.9)
    ridden = chance(0.7)
    canvas.plate(_hull(length, beam, 0.2, 0.05), bright_colour(), None if ridden else "boat")
    for along in one_of(((-0.2,), (-0.9, 0.5))):
        canvas.plate(_hull(0.9, 0.45, 0.21, 0.6, along + 0.2), colour_among(_DECKS) * 0.4)
        if ridden:
            draw_rider(canvas, along, ("seated",))
            _paddle(canvas, along)
    return canvas


def draw_boat() -> Canvas:
    """Draws an empty dinghy, launch or sailing boat."""
    length = between(3, 5.5)
    canvas, beam = Canvas(0.6 * length + 0.6), length * between(0.3, 0.45)
    colour = colour_among(_DECKS[:2]) if chance(0.6) else bright_colour()
    if chance(0.3):
        canvas.splash(np.array([0, -length / 2, 0]), between(0.4, 0.9))
    canvas.plate(_hull(length * 0.92, beam * 0.9, 0, 0.8), colour * 0.6)
    canvas.plate(_hull(length, beam, 0.4, 0.8), colour, "boat")
    canvas.plate(_hull(length * 0.75, beam * 0.72, 0.4, 0.9, -0.2), colour_among(_DECKS))
    for _ in range(one_of((1, 2, 3))):
        size = between(0.3, 1.4), beam * between(0.25, 0.7), between(0.4, 0.8)
        canvas.plate(_hull(*size, 1, length * between(-0.45, 0.15)), colour_among(_DECKS))
    if chance(0.25):
        sail = [(0, 0.8, 0.6), (0, 0.8, 2), (between(-1, 1), -0.4 * length, 0.7)]
        canvas.plate(np.array(sail), bright_colour())
    return canvas


def draw_buoy() -> Canvas:
    """Draws a round or upright buoy."""
    canvas, radius = Canvas(1.2), between(0.18, 0.45)
    ends = np.array([[(0, 0, 0.05), (0, 0, one_of((0.06, 0.06, 0.6)))]])
    canvas.rods(ends, np.array([radius]), colour_among(_SIGNALS)[None], "buoy")
    return canvas


def draw_ring() -> Canvas:
    """Draws an empty life ring."""
    canvas = Canvas(0.9)
    circle = np.column_stack([np.cos(_ROUND), np.sin(_ROUND), 0 * _ROUND]) * between(0.28, 0.4)
    ends = np.stack([circle[:-1], circle[1:]], 1)
    colours = np.tile(colour_among(_SIGNALS[:3]), (len(ends), 1))
    colours[::6] = one_of((colours[1], 235))
    canvas.rods(ends, np.full(len(ends), between(0.06, 0.1)), colours, "ring")
    return canvas
