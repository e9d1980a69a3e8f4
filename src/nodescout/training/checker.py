"""Gives a scout its checker, and decides whether a fine-tuned scout may keep it."""

import json
import logging
from dataclasses import asdict, replace

import numpy as np
from torch import nn

from nodescout.core.geometry import Pixels
from nodescout.engines.checked import CheckerRule, open_checker
from nodescout.engines.engine import EngineChoice
from nodescout.models.graphs import fp32_graph
from nodescout.models.saved import CHECKER, CHECKER_RULE, Model, NetworkFiles
from nodescout.models.spec import SCOUT_VIEW

log = logging.getLogger(__name__)

MAX_LOST_SHARE = 0.1  # a lesion has many patches, and the starter's own checker loses some at its rim


def with_checker(scout: Model, network: nn.Module, rule: CheckerRule) -> Model:
    """The scout with a trained checker, which takes a scout's views and gives log-odds."""
    example = np.zeros((1, SCOUT_VIEW.size_px, SCOUT_VIEW.size_px, 3), np.uint8)
    return _with_files(scout, fp32_graph(network, example, half_size=True), rule)


def with_carried_checker(scout: Model, start: Model, tumor: Pixels) -> Model:
    """The checker of `start` never saw these views of tumour. It stays unless it overrules the scout.

    If the scout's threshold moved, the scores at which the checker is asked move with it.
    """
    if CHECKER not in start.networks:
        return scout
    threshold = -scout.spec.score_offset
    rule = CheckerRule.of(start).moved_by(threshold + start.spec.score_offset)
    if len(tumor):
        alone = EngineChoice("torch", "fp32").open(scout)(tumor)
        checked, is_asked = alone.copy(), rule.is_unsure(alone)
        if is_asked.any():
            checked[is_asked] += rule.changes(open_checker(start)(tumor[is_asked]), tumor[is_asked])
        before, after = (np.count_nonzero(scores > threshold) for scores in (alone, checked))
        if after < (1 - MAX_LOST_SHARE) * before:
            log.warning(
                "The checker would overrule %d of the %d tumour patches that are now called, so it is left "
                "out. Expect to find fewer small lesions of kinds that this data lacks.",
                before - after,
                before,
            )
            return scout
    return _with_files(scout, start.networks[CHECKER], rule)


def _with_files(scout: Model, graph: NetworkFiles, rule: CheckerRule) -> Model:
    files = graph | {CHECKER_RULE: json.dumps(asdict(rule)).encode()}
    return replace(scout, networks=scout.networks | {CHECKER: files})
