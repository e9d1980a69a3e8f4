"""`nodescout detect`."""

import logging
from pathlib import Path

from omegaconf import DictConfig

from nodescout.cli.config import model_and_settings, needed, option, out_folder
from nodescout.detection.cohort import find_cohort
from nodescout.detection.run import detect_cohort
from nodescout.errors import require

log = logging.getLogger(__name__)


def run(config: DictConfig) -> None:
    (model, settings), out = model_and_settings(config), out_folder(config)
    cohort = find_cohort(
        needed(config, "slide", "a slide, a folder, a glob or a CSV"),
        option(config, "mpp", float, nullable=True),
    )
    summaries = detect_cohort(cohort, model, out, settings, results=option(config, "results", Path))
    log.info("Results are in %s", out)
    failed = [summary for summary in summaries if summary["status"] not in ("ok", "no_tissue")]
    require(not failed, f"{len(failed)} of {len(summaries)} slides could not be examined.")
