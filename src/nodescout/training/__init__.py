"""LightningModules, loggers and the runs that fit each stage."""
