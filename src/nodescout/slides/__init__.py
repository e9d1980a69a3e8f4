"""Reads a slide's pixels, and finds its tissue.

To add a format:

1. In `backends/`, write a `PixelSource`, which only fetches pixels. For a plain grid of tiles, subclass
   `Tiles` and list `Picture`s instead, as `zarr_pictures.py` does: colour, scenes and caching are then
   handled for you.
2. Choose it in `opening.py`, with the `Resolution` that the file records.
3. Add its suffix to `SLIDE_SUFFIXES` in `names.py`, so that it is found in folders.
"""
