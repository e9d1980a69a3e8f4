"""Reads and writes outlines and masks.

To add a format:

1. In `formats/`, write a function from the file to `Shape`s in level-0 pixels, as `asap.py` does. Classes and
   cut-outs are then handled for you.
2. Call it from `read_truth` in `truth.py`, and add its suffix to `OUTLINE_SUFFIXES` there.
"""
