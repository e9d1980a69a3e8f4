"""Fitting the DMC paper's four slide classifiers. scikit-learn is imported only when one is fitted.

The paper gives no scaling or hyper-parameters, so these are ours. Each classifier needs both tumour and
normal slides, and works with two of each.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from nodescout.aggregators.feature_table import feature_table
from nodescout.aggregators.s3vm import fit_s3vm
from nodescout.aggregators.slide_classifiers import KernelMachine, NaiveBayes, Scaling, SlideClassifier
from nodescout.aggregators.trees import Trees, forest_trees
from nodescout.core.errors import require
from nodescout.core.geometry import Array, Mask

KINDS = ("s3vm", "svm", "bayes", "forest")
FOLDS = 5
PENALTIES = (1.0, 10.0, 100.0)
GAMMAS = (0.1, 0.3, 1.0)  # over the number of features
SLOPES = np.geomspace(0.5, 8, 17)  # log-odds per unit of decision value
UNTUNED = 10.0, 1.0, 2.0  # penalty, gamma and slope for too few slides to cross-validate
FOREST_TREES = 200
VARIANCE_FLOOR = 0.01  # normal slides often have all-zero features, and so no variance of their own


@dataclass(frozen=True)
class SlideClassifierSettings:
    kind: str = "s3vm"
    tumor_share: float = 0.0  # expected among the S3VM's unlabelled slides; 0 takes the labelled slides'

    def __post_init__(self) -> None:
        require(self.kind in KINDS, f"No slide classifier is called {self.kind!r}. Use {', '.join(KINDS)}.")
        require(0 <= self.tumor_share < 1, f"tumor_share must be from 0 to under 1, not {self.tumor_share}.")

    def fit(
        self, features: ArrayLike, labels: ArrayLike, unlabelled: ArrayLike | None = None, seed: int = 0
    ) -> SlideClassifier:
        """Labels are true for tumour. Only the S3VM reads `unlabelled`; without any it is the plain SVM."""
        table = feature_table(features)
        is_tumor = _checked_labels(labels, table)
        extra = feature_table([] if unlabelled is None or self.kind != "s3vm" else unlabelled, table.shape[1])
        scaling = Scaling.of(np.concatenate([table, extra]))
        model: KernelMachine | NaiveBayes | Trees
        if self.kind == "bayes":
            model = _fit_bayes(scaling(table), is_tumor)
        elif self.kind == "forest":
            model = _fit_forest(scaling(table), is_tumor, seed)
        else:
            share = self.tumor_share or float(is_tumor.mean())
            model = _fit_svm(scaling(table), is_tumor, scaling(extra), share, seed)
        return SlideClassifier(self.kind, scaling, model, saw_unlabelled=len(extra) > 0)


def _checked_labels(labels: ArrayLike, table: Array) -> Mask:
    values = np.asarray(labels)
    require(
        values.shape == (len(table),) and np.isin(values, (0, 1)).all(),
        f"A slide classifier needs one label, 0 or 1, for each of its {len(table)} slides.",
    )
    tumors = np.count_nonzero(values)
    require(
        0 < tumors < len(values),
        f"A slide classifier needs both classes, but got {tumors} tumour and {len(values) - tumors} normal "
        "slides. Add slides of the missing class.",
    )
    require(
        (table != table[0]).any(),
        "Every slide has the same features, so no classifier can tell them apart. Check the patch model.",
    )
    return values.astype(bool)


def _fit_bayes(table: Array, is_tumor: Mask) -> NaiveBayes:
    from sklearn.naive_bayes import GaussianNB

    bayes = GaussianNB(var_smoothing=VARIANCE_FLOOR).fit(table, is_tumor)
    return NaiveBayes(bayes.class_prior_, bayes.theta_, bayes.var_)


def _fit_forest(table: Array, is_tumor: Mask, seed: int) -> Trees:
    from sklearn.ensemble import RandomForestClassifier

    return forest_trees(RandomForestClassifier(FOREST_TREES, random_state=seed).fit(table, is_tumor))


def _fit_svm(table: Array, is_tumor: Mask, unlabelled: Array, share: float, seed: int) -> KernelMachine:
    from sklearn.svm import SVC

    penalty, gamma, slope = _tune_svm(table, is_tumor, seed)
    svm = SVC(C=penalty, gamma=gamma / table.shape[1])
    if len(unlabelled):
        fit_s3vm(svm, table, is_tumor, unlabelled, share)
    else:
        svm.fit(table, is_tumor)
    return KernelMachine(
        svm.support_vectors_, slope * svm.dual_coef_[0], slope * svm.intercept_[0], np.array(svm.gamma)
    )


def _tune_svm(table: Array, is_tumor: Mask, seed: int) -> tuple[float, float, float]:
    """The penalty, gamma and slope of least cross-validated log loss on the labelled slides.

    Unlike Platt's fit, a positive slope with no offset can neither reverse the ranking on a few slides
    nor move 0.5 off the boundary that the S3VM found.
    """
    from sklearn.model_selection import StratifiedKFold, cross_val_predict
    from sklearn.svm import SVC

    if np.bincount(is_tumor).min() < FOLDS:
        return UNTUNED
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=seed)
    trials = []
    for penalty, gamma in product(PENALTIES, GAMMAS):
        svm = SVC(C=penalty, gamma=gamma / table.shape[1])
        decisions = cross_val_predict(svm, table, is_tumor, cv=folds, method="decision_function")
        errors = np.where(is_tumor, -decisions, decisions)
        trials += [(np.logaddexp(0, slope * errors).mean(), (penalty, gamma, slope)) for slope in SLOPES]
    return min(trials)[1]
