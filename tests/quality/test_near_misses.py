"""A place that thin ink may have kept below the threshold is unread."""

import numpy as np
import pytest

from benchmarks.degradations import DEGRADATIONS
from benchmarks.quality import NEGATIVE, degraded_fields, lesions, outcome
from nodescout import DetectionSettings, load_model
from nodescout.detection.detector import Detector
from nodescout.quality.near_misses import around_near_misses
from recipes.real_slides import ReferenceData


@pytest.mark.parametrize(
    ("column", "score", "unread_columns"),
    [(8, -1.0, range(5, 14)), (8, -2.5, []), (8, 0.5, []), (2, -1.0, [])],
    ids=["a near miss", "a clear miss", "a call", "a near miss in bright tissue"],
)
def test_dim_tissue_is_unread_within_250_um_of_a_near_miss(column, score, unread_columns):
    dim, scores = np.zeros((1, 30), bool), np.full((1, 30), -5.0)
    dim[:, 5:], scores[0, 29] = True, np.nan
    scores[0, column - 1 : column + 1] = score - 1.5, score
    assert np.flatnonzero(around_near_misses(dim, scores, step_um=50)).tolist() == list(unread_columns)


def test_a_barely_called_real_lesion_is_not_negative_under_thin_ink(reference_data, tmp_path):
    detector = Detector(load_model(), DetectionSettings())
    field = dict(lesions(ReferenceData([reference_data])))["10684"]
    for fault, step in ("violet dye", 0.3), ("pink dye", 0.3), ("orange dye", 0.3), ("pink paint", 0.6):
        for pixels in degraded_fields(field, DEGRADATIONS[fault], step).values():
            assert outcome(detector, pixels, tmp_path / "a.tif")[0] != NEGATIVE, fault
