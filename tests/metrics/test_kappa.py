import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from nodescout.cohorts.patients import STAGES
from nodescout.metrics.kappa import confusion_matrix, quadratic_kappa


def test_kappa_weighs_by_place_on_the_whole_scale_not_among_the_stages_that_occur():
    truth, predicted = ["pN0", "pN0", "pN0(i+)", "pN2"], ["pN0", "pN0(i+)", "pN0(i+)", "pN0"]
    # At places 0, 0, 1, 4 and 0, 1, 1, 0, squared differences sum to 17, and to 56 over all 16 pairs.
    assert quadratic_kappa(truth, predicted, STAGES) == pytest.approx(1 - (17 / 4) / (56 / 16), abs=1e-12)


def test_confusion_has_a_row_for_each_true_value_even_with_no_cases():
    assert confusion_matrix(["b", "b"], ["a", "b"], ["b", "a"]).tolist() == [[1, 1], [0, 0]]
    assert confusion_matrix([], [], ["b", "a"]).tolist() == [[0, 0], [0, 0]]


def test_kappa_of_a_single_stage_is_undefined():
    assert np.isnan(quadratic_kappa(["pN0"] * 3, ["pN0"] * 3, STAGES))


@pytest.mark.parametrize("seed", range(5))
def test_kappa_is_scikit_learns(seed):
    truth, predicted = np.random.default_rng(seed).choice(STAGES[seed % 2 :], (2, 12)).tolist()
    expected = cohen_kappa_score(truth, predicted, labels=list(STAGES), weights="quadratic")
    assert quadratic_kappa(truth, predicted, STAGES) == pytest.approx(expected, abs=1e-12)
