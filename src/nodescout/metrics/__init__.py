"""Patch, pixel, lesion and slide metrics over plain arrays. A new metric goes here.

1. Write a function of plain arrays.
2. Call it from the task in `evaluation/`. For `task=camelyon16` that is `metrics_of` in `scores.py`, and
   `slide_score.py` if it needs a value from each slide. It then appears in metrics.json and in W&B.
3. To print it, name it in `HEADLINE` in `cli/evaluate.py`. To compare runs by it, name it in `OF_EVALUATION`
   in `evaluation/run_figures.py`.
"""
