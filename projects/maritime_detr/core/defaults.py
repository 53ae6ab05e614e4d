"""Defaults that the command's help shows. It imports nothing, so that the help is quick."""

SCORE_THR = 0.25
"""The threshold of a model that is not calibrated, and the lowest that calibration sets."""

FALSE_ALARMS = 1.0
"""Calibration sets a model's threshold to raise about so many false people a frame."""

RECONNECT_S = 30.0
"""A stream that has been gone for so long has ended."""

LATENCY_S = 0.3
"""How long a live picture is taken to need from the camera to us, unless the user says."""
