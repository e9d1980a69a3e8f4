"""`nodescout dashboard`."""

from omegaconf import DictConfig

from nodescout.cli.config import build
from nodescout.training.dashboard import save_dashboard


def run(config: DictConfig) -> None:
    print(save_dashboard(build(config, "wandb")))
