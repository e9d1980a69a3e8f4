"""The options of the benchmarks that measure a model on the tuning or the reported parts of real slides."""

import argparse
from pathlib import Path

from recipes.real_slides import REPORT, TUNE


def parser_for_parts(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="+", help="the reference data, in one or more folders")
    parser.add_argument("work", type=Path)
    parser.add_argument("--use", choices=(TUNE, REPORT), default=REPORT)
    parser.add_argument("--weights", type=Path, help="default: the starter")
    return parser
