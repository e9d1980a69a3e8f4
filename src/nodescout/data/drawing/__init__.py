"""Synthetic H&E lymph nodes with known tumour, so that the demo and the tests need no download."""

from nodescout.data.drawing.slide import VERSION, DemoSlide, draw_slide

__all__ = ["VERSION", "DemoSlide", "draw_slide"]
