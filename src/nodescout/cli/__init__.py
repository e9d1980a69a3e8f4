"""Hydra entry points: the only place that sees a DictConfig."""
