"""The command line that the training modules share."""

import argparse
import logging
from pathlib import Path

import cv2
import torch


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("pictures", type=Path, help="the folder that recipes.training_pictures wrote")
    parser.add_argument("weights", type=Path, help="the file to write")
    return parser


def set_up() -> None:
    """Logs progress, fixes the seed, and keeps each process to one core."""
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    torch.manual_seed(0)
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
