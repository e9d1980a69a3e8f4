"""Patch, pixel, lesion and slide metrics over plain arrays."""
