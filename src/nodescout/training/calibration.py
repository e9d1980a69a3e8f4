"""Sets a scout's threshold on benign slides, as a number of false lesions per 100 mm2.

A slide has hundreds of thousands of places, so a rate on a few thousand tiles cannot stand in for this.

Such a threshold passes only the heart of a lesion. So its outline also takes in the connected tissue, within
80 um, that falls short by less than `OUTLINE_MARGIN`.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from nodescout.core.errors import require
from nodescout.core.geometry import Array
from nodescout.data.records import VALID, SlideRecord
from nodescout.detection.detector import Detector
from nodescout.detection.settings import DetectionSettings
from nodescout.engines.engine import EngineChoice
from nodescout.findings.lesions import SAME_DEPOSIT_UM
from nodescout.models.saved import Model
from nodescout.models.spec import ModelSpec, SlideCalibration
from nodescout.quality.checks import QualityChecks
from nodescout.sampling.scout_map import STEP_UM, smoothed
from nodescout.slides.tissue.finders import TissueFinder

log = logging.getLogger(__name__)

SMOOTHING_UM = 16.0  # enough to quieten single answers, and little enough to keep a 60 um lesion
OUTLINE_MARGIN = 1.5  # in log-odds. Grafts of known size are measured best with this
MIN_BENIGN_MM2 = 10.0
TAIL_PEAKS = 20


@dataclass(frozen=True)
class Calibration:
    records: Sequence[SlideRecord]  # the benign ones among the validation slides are used
    tissue: TissueFinder
    false_lesions_per_100mm2: float
    at_least_mm2: float = 0.0  # of benign tissue, where MIN_BENIGN_MM2 is not enough

    def __post_init__(self) -> None:
        require(self.false_lesions_per_100mm2 > 0, "false_lesions_per_100mm2 must be above 0.")

    def __call__(self, scout: Model) -> ModelSpec | None:
        """The scout's description with 0.5 at the threshold, or None if there is too little benign tissue."""
        uncalibrated = replace(scout, spec=replace(scout.spec, score_offset=0.0), stages={})
        as_trained_on = QualityChecks(stain=False, resolution=False)  # these slides are the model's own kind
        settings = DetectionSettings(
            tissue=self.tissue, engine=EngineChoice("openvino"), quality=as_trained_on, gate=False
        )
        detector = Detector(uncalibrated, settings)
        peaks, area_mm2 = [], 0.0
        for record in self.records:
            is_unseen = record.split == VALID and record.fingerprint not in scout.spec.trained_on
            if is_unseen and record.has_tumor is False:
                with record.open() as slide:
                    result = detector(slide)
                assert result.samples.scout is not None
                peaks.append(peak_scores(smoothed(result.samples.scout, SMOOTHING_UM)))
                area_mm2 += result.record.tissue_mm2
        if area_mm2 < (needed_mm2 := max(MIN_BENIGN_MM2, self.at_least_mm2)):
            log.info(
                "Validation has %.1f mm2 of benign slides not trained on. A new threshold needs %g.",
                area_mm2,
                needed_mm2,
            )
            return None
        rate = self.false_lesions_per_100mm2
        threshold = level_passed_by(rate * area_mm2 / 100, np.concatenate(peaks))
        log.info("Calibrated on %.0f mm2 of benign tissue: the threshold is %.2f.", area_mm2, threshold)
        calibration = SlideCalibration(rate, round(area_mm2, 1), SMOOTHING_UM, OUTLINE_MARGIN)
        return replace(scout.spec, score_offset=-threshold, slide_calibration=calibration)


def peak_scores(scout_map: Array) -> Array:
    """The maxima that are far enough apart to become separate lesions."""
    scores = np.nan_to_num(scout_map, nan=-np.inf)
    window = np.ones((round(SAME_DEPOSIT_UM / STEP_UM) | 1,) * 2, np.uint8)
    return scores[np.isfinite(scout_map) & (scores == cv2.dilate(scores, window))]


def level_passed_by(expected: float, peaks: Array) -> float:
    """The score that `expected` of these peaks would pass, on average.

    The very highest peaks are few and erratic, and `expected` may be less than one. So the level comes from
    an exponential tail that is fitted to the highest twenty or more.
    """
    ordered = np.sort(peaks)[::-1].astype(float)
    count = min(max(TAIL_PEAKS, math.ceil(2 * expected)), len(ordered) - 1)
    start = ordered[count]
    return float(start + np.mean(ordered[:count] - start) * math.log(count / expected))
