"""Pixels and outlines in one coordinate frame."""
