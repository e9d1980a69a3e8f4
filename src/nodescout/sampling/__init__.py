"""Samplers, which choose the points to score. They work with any `score(points)` callable.

To add one:

1. Write a frozen dataclass with a `name` and `__call__(inputs, score, seed) -> Samples`, as `grid.py` does.
2. Add `conf/sampler/NAME.yaml` with that class as `_target_`.
3. Add it to `benchmarks/samplers.py`, to compare it with the others.
"""
