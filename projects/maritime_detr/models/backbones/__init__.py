"""Backbones: an image in, maps at strides 4 to 32 out."""
