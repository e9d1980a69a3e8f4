"""The CAMELYON17 paper's slide grader: XGBoost models fitted on small sets of patients, which then vote.

1. `clusters.py` gives twelve features: the major axis and the mean, maximum and minimum probability of the
   three largest clusters.
2. XGBoost is fitted on a random share of the patients, and scored by kappa on the stages of the rest. This
   repeats until enough members pass.
3. The members vote. A tie goes to the worse grade.

The paper gives no DBSCAN or XGBoost settings. Our trees are few and shallow, with no minimum leaf weight, so
that ten patients are enough to learn from. The search is bounded, and keeps the best members when too few
pass. A slide keeps its grade by size if the ensemble was fitted on no slide of that grade. Slides with
incomplete outlines are fitted on only if their `grade` is listed.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nodescout.aggregators.feature_table import feature_table
from nodescout.aggregators.stored_arrays import FORMAT, finite_array, loading, plain_lists
from nodescout.aggregators.trees import Trees, booster_trees
from nodescout.cohorts.patients import GRADES, STAGES
from nodescout.cohorts.staging import stage_of
from nodescout.core.errors import require
from nodescout.core.geometry import Array, Mask
from nodescout.metrics.kappa import quadratic_kappa

DRAWS_PER_TRY = 20  # chances to find a set of patients that shows every grade


@dataclass(frozen=True)
class GradeEnsemble:
    """Slide features to grades. It predicts with NumPy alone."""

    members: tuple[Trees, ...]
    member_kappas: tuple[float, ...]
    columns: int

    @property
    def selected_on_kappa(self) -> float:
        """The members' mean kappa on the patients that they were chosen by. It flatters the ensemble."""
        return float(np.mean(self.member_kappas))

    def __call__(self, features: ArrayLike) -> list[str]:
        """One grade for each row. A tied vote goes to the worse grade."""
        table = feature_table(features, self.columns)
        votes = np.zeros((len(table), len(GRADES)), np.int64)
        for member in self.members:
            votes[np.arange(len(table)), _votes_of(member, table)] += 1
        return [GRADES[-1 - index] for index in votes[:, ::-1].argmax(axis=1)]

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "columns": self.columns,
            "member_kappas": list(self.member_kappas),
            "members": [plain_lists(member) for member in self.members],
        }

    @classmethod
    def from_dict(cls, content: Any, source: str = "The grade ensemble") -> GradeEnsemble:
        """`source` names the file in errors."""
        with loading(content, source):
            columns = int(content["columns"])
            members = tuple(Trees.from_dict(member, columns) for member in content["members"])
            kappas = finite_array(content["member_kappas"], 1).tolist()
            if not 0 < len(members) == len(kappas) or any(len(one.roots) % len(GRADES) for one in members):
                raise ValueError("members or trees are missing")
            return cls(members, tuple(kappas), columns)


@dataclass(frozen=True)
class EnsembleSettings:
    share: float = 0.37  # of the patients, to fit each member on
    members: int = 14
    min_kappa: float = 0.94
    tries: int = 200
    rounds: int = 30
    depth: int = 3

    def __post_init__(self) -> None:
        require(0 < self.share < 1, f"The ensemble's share must lie between 0 and 1, not {self.share}.")
        require(
            min(self.members, self.rounds, self.depth) > 0 and self.tries >= self.members,
            f"The ensemble needs members, rounds and depth above 0 and a try for each member, not {self}.",
        )

    def fit(
        self, features: ArrayLike, grades: Sequence[str], patients: Sequence[str], seed: int = 0
    ) -> GradeEnsemble:
        """Fits to a row, a grade and a patient for each slide. Selection counts each slide as a node."""
        table = feature_table(features)
        classes, owners = _checked(len(table), grades, patients)
        tried: list[tuple[float, Trees]] = []
        for chosen in self._subsets(classes, owners, np.random.default_rng(seed)):
            member = booster_trees(self.booster(table[chosen], classes[chosen]))
            kappa = _patient_kappa(classes[~chosen], _votes_of(member, table[~chosen]), owners[~chosen])
            tried.append((kappa, member))
            if sum(kappa > self.min_kappa for kappa, _ in tried) == self.members:
                break
        kappas, members = zip(*sorted(tried, key=lambda entry: -entry[0])[: self.members], strict=True)
        return GradeEnsemble(members, kappas, table.shape[1])

    def booster(self, table: Array, classes: Array) -> Any:
        """One XGBoost model. Classes are places in `GRADES`, and need not all occur."""
        import xgboost

        parameters = {
            "objective": "multi:softmax",
            "num_class": len(GRADES),
            "max_depth": self.depth,
            "tree_method": "exact",  # cuts midway between slides; histograms cut at a slide's own value
            "min_child_weight": 0,  # the default of 1 refuses a leaf to a grade with under three slides
            "base_score": 0.5,  # the same for every grade, so that the trees alone decide
            "nthread": 1,
        }
        return xgboost.train(parameters, xgboost.DMatrix(table, classes, nthread=1), self.rounds)

    def _subsets(self, classes: Array, owners: Array, random: np.random.Generator) -> Iterator[Mask]:
        """The slides of distinct random sets of patients. A member cannot vote for a grade it never saw."""
        count = owners.max() + 1
        size = min(max(round(self.share * count), 1), count - 1)
        used = set()
        for _ in range(self.tries):
            draws = random.permuted(np.tile(np.arange(count) < size, (DRAWS_PER_TRY, 1)), axis=1)[:, owners]
            chosen = max(draws, key=lambda slides: len(np.unique(classes[slides])))
            if chosen.tobytes() not in used:
                used.add(chosen.tobytes())
                yield chosen


def can_vote(grade_by_size: str, grades_seen: Sequence[str]) -> bool:
    """An ensemble cannot vote for a grade that it never saw, and would give a wrong one instead."""
    return grade_by_size in grades_seen


def _checked(slides: int, grades: Sequence[str], patients: Sequence[str]) -> tuple[Array, Array]:
    """Grades and patients as numbers."""
    require(
        slides == len(grades) == len(patients),
        f"The ensemble got {slides} slides' features, {len(grades)} grades and {len(patients)} patients. "
        "Give one of each for every slide.",
    )
    unknown = ", ".join(sorted(map(str, set(grades) - set(GRADES))))
    require(not unknown, f"The ensemble cannot learn the grade {unknown}. Use {', '.join(GRADES)}.")
    require(
        len(set(patients)) > 1 and len(set(grades)) > 1,
        f"The ensemble needs at least 2 patients and 2 grades, but got {len(set(patients))} and "
        f"{len(set(grades))}. Add slides, or grade by size.",
    )
    return np.array([GRADES.index(grade) for grade in grades]), np.unique(patients, return_inverse=True)[1]


def _votes_of(member: Trees, table: Array) -> Array:
    rounds = len(member.roots) // len(GRADES)
    return member(table).reshape(len(table), rounds, len(GRADES)).sum(axis=1).argmax(axis=1)


def _patient_kappa(classes: Array, predicted: Array, owners: Array) -> float:
    """Kappa of the patients' stages. 0 where it is undefined, as when all share one stage."""
    truth, guesses = (
        [stage_of(GRADES[index] for index in values[owners == owner]) for owner in np.unique(owners)]
        for values in (classes, predicted)
    )
    return float(np.nan_to_num(quadratic_kappa(truth, guesses, STAGES)))
