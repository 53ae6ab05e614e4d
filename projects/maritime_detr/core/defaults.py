"""Defaults that the command's help shows. It imports nothing, so that the help is quick."""

SCORE_THR = 0.25
"""The threshold of a model that is not calibrated, and the lowest that calibration sets."""

FALSE_ALARMS = 1.0
"""Calibration sets a model's threshold to give about this many false alarms a frame."""

RECONNECT_S = 30.0
"""A stream counts as ended after this many seconds without a picture."""

LATENCY_S = 0.3
"""The delay of a live picture from the camera to this computer, unless the user gives one."""
