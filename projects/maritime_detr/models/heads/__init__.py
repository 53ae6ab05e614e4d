"""The RT-DETR head and its parts. Boxes here are centre and size, as fractions of the input."""
