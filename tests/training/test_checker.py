from dataclasses import replace

import numpy as np
import pytest
from scouts import Redness, random_gated_scout

from nodescout.engines.checked import CheckerRule
from nodescout.models.saved import CHECKER, PATCH
from nodescout.training.checker import with_carried_checker, with_checker


@pytest.fixture(scope="module")
def start():
    rule = CheckerRule(suspicious=-10, sure=10, neutral=0, weight=10, max_change=20)
    return with_checker(random_gated_scout(), Redness(), rule)


@pytest.mark.parametrize(
    ("views", "overruled", "offset", "is_kept"),
    [(0, 0, 5, True), (20, 0, 5, True), (20, 1, 5, True), (20, 5, 5, False), (20, 5, -9, True)],
)
def test_a_taught_scout_loses_a_checker_that_would_overrule_its_new_tumor(
    start, views, overruled, offset, is_kept
):
    tumor = np.full((views, 1, 96, 96, 3), 130, np.uint8)
    tumor[..., 1] = np.random.default_rng(0).integers(256, size=tumor.shape[:-1])  # so that it is sharp
    tumor[:overruled, ..., 0] = 60
    taught = replace(
        start, spec=replace(start.spec, score_offset=offset), networks={PATCH: start.networks[PATCH]}
    )
    assert (CHECKER in with_carried_checker(taught, start, tumor).networks) == is_kept


def test_a_carried_checker_is_asked_around_the_new_threshold(start):
    spec = replace(start.spec, score_offset=start.spec.score_offset + 2)
    carried = with_carried_checker(replace(start, spec=spec), start, np.empty(0, np.uint8))
    assert CheckerRule.of(carried) == replace(CheckerRule.of(start), suspicious=-12, sure=8)
