"""Staging on other teams' CAMELYON17 heatmaps and features: the pN rule, three graders, and clusters.

    python benchmarks/staging.py DATA

They are of CAMELYON17's training patients, so none of this is a CAMELYON17 result. The pN rule gives all 100
stages in stages.csv from their slides' grades.

The graders' kappa is from 5-fold cross-validation by patient, with its 95% interval. The single XGBoost has
the members' settings and all of a fold's training patients. The cut-offs apply to the largest region's size,
and maximise slide accuracy within each fold.

    Grader                                     50 patients, 30 features  100 patients, 5 blob sizes
    Ensemble                                   0.711 (0.539 to 0.838)    0.831 (0.738 to 0.904)
    One XGBoost                                0.639 (0.454 to 0.783)    0.814 (0.714 to 0.888)
    Size cut-offs                              0.412 (0.198 to 0.608)    0.825 (0.742 to 0.894)
    Kappa that the members were selected on    0.777                     0.874

No member reached the paper's 0.94. The ensemble leads on both tables, but the intervals overlap.

The clusters are of four real heatmaps at the paper's threshold of 0.65, and of their truth masks, taken to be
at 7.776 um a pixel. Lengths are in mm, and the cluster grade is that of the longest axis.

    Slide               Reference  Map      Clusters  Largest three     Cluster grade  By size
    patient_017_node_4  micro      truth    5         0.42, 0.39, 0.22  micro          micro (0.46)
                                   heatmap  38        0.78, 0.41, 0.40  micro          macro (2.20)
    patient_046_node_4  micro      truth    4         1.80, 0.46, 0.26  micro          micro (1.78)
                                   heatmap  8         1.66, 0.81, 0.53  micro          micro (1.25)
    patient_051_node_2  macro      truth    4         5.78, 4.68, 2.06  macro          macro (5.60)
                                   heatmap  10        5.79, 4.70, 2.04  macro          macro (5.71)
    patient_089_node_3  micro      truth    1         0.27              micro          micro (0.24)
                                   heatmap  10        0.59, 0.56, 0.44  micro          micro (0.64)

Grading by size overcalls the first heatmap, where scattered false alarms join into one long deposit.

On synthetic slides, the paper's steps with `data=demo_cohort` and 6 epochs give all five test patients their
stage, and 23 of their 25 slides their grade.
"""

import argparse
import csv
import json
from pathlib import Path

import numpy as np
import xgboost
from PIL import Image
from sklearn.model_selection import StratifiedKFold

from nodescout.aggregators.clusters import find_clusters
from nodescout.aggregators.ensemble import EnsembleSettings
from nodescout.cohorts.patients import GRADES, STAGES, camelyon17_identity
from nodescout.cohorts.stages_table import StagesTable, read_stages
from nodescout.cohorts.staging import GradedSlide, stage_patients
from nodescout.core.geometry import GRID_MPP, Array, Grid
from nodescout.findings.grades import grade_of
from nodescout.findings.lesions import find_lesions
from nodescout.metrics.bootstrap import bootstrap_interval
from nodescout.metrics.kappa import quadratic_kappa
from nodescout.slides.names import slide_key

FOLDS = 5
THRESHOLD = 0.65  # the paper's
HEATMAP_FULL_SCALE = 200

Table = tuple[list[str], Array, Array]  # slides, their features, and the one size that cut-offs apply to


def stages_from(grades: dict[str, str]) -> dict[str, str]:
    slides = [GradedSlide(name, *camelyon17_identity(name), "ok", grade) for name, grade in grades.items()]
    return {patient.patient: patient.stage for patient in stage_patients(slides)}


def heatmap_table(path: Path) -> Table:
    """One team's table. Its third feature is the longest axis of the largest region."""
    rows = np.loadtxt(path, str, delimiter=",", skiprows=1)
    features = rows[:, 1:].astype(float)
    return list(map(slide_key, rows[:, 0])), features, features[:, 2]


def blob_table(path: Path) -> Table:
    """Count, total and the three largest sizes. Columns 2 and 3 hold grades, and are not read."""
    rows = [row for row in csv.reader(path.read_text().splitlines()) if camelyon17_identity(row[0])]
    blobs = [sorted(json.loads(row[4]), reverse=True) for row in rows]
    features = np.array([[len(sizes), sum(sizes), *[*sizes, 0, 0, 0][:3]] for sizes in blobs], float)
    return [slide_key(row[0]) for row in rows], features, features[:, 2]


def fit_cutoffs(sizes: Array, classes: Array) -> Array:
    """The three rising cut-offs that grade most slides correctly, by dynamic programming."""
    values = np.unique(sizes)
    cuts = np.concatenate([[-np.inf], (values[1:] + values[:-1]) / 2, [np.inf]])
    below = [(sizes[classes == grade, None] < cuts).sum(axis=0) for grade in range(len(GRADES))]
    totals = [below[0] - below[1]]
    for grade in (1, 2):
        totals.append(np.maximum.accumulate(totals[-1]) + below[grade] - below[grade + 1])
    chosen = [len(cuts) - 1]
    for total in reversed(totals):
        chosen.append(total[: chosen[-1] + 1].argmax())
    return cuts[chosen[:0:-1]]


def cross_validate(table: Table, truth: StagesTable, settings: EnsembleSettings) -> None:
    slides, features, sizes = table
    grades = np.array([truth.grades[slide] for slide in slides])
    classes = np.array([GRADES.index(grade) for grade in grades])
    owners = np.array([truth.patient_of[slide] for slide in slides])
    patients = np.unique(owners)
    stages = [truth.stages[patient] for patient in patients]
    predicted = {name: np.empty(len(slides), object) for name in ("Ensemble", "One XGBoost", "Size cut-offs")}
    ensembles = []
    for _, held_out in StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(patients, stages):
        test = np.isin(owners, patients[held_out])
        ensembles.append(settings.fit(features[~test], grades[~test], owners[~test]))
        single = settings.booster(features[~test], classes[~test]).predict(xgboost.DMatrix(features[test]))
        cutoffs = fit_cutoffs(sizes[~test], classes[~test])
        predicted["Ensemble"][test] = ensembles[-1](features[test])
        predicted["One XGBoost"][test] = np.take(GRADES, single.astype(int))
        predicted["Size cut-offs"][test] = np.take(GRADES, np.searchsorted(cutoffs, sizes[test]))

    print(f"{len(patients)} patients, {features.shape[1]} features, {FOLDS} folds by patient\n")
    print("| Grader | Kappa on held-out patients | 95% interval | Slide accuracy |\n|---|---|---|---|")
    for name, guesses in predicted.items():
        staged = stages_from(dict(zip(slides, guesses, strict=True)))
        pairs = list(zip(stages, map(staged.get, patients), strict=True))
        low, high = bootstrap_interval(pairs, kappa_of)
        print(
            f"| {name} | {kappa_of(pairs):.3f} | {low:.3f} to {high:.3f} | {np.mean(guesses == grades):.3f} |"
        )
    kappas = np.array([ensemble.member_kappas for ensemble in ensembles])
    print(f"\nKappa that members were selected on: {kappas.mean():.3f}. ", end="")
    print(f"{(kappas > settings.min_kappa).sum()} of {kappas.size} passed {settings.min_kappa}.")


def kappa_of(pairs: list[tuple[str, str]]) -> float:
    return quadratic_kappa(*zip(*pairs, strict=True), STAGES)


def compare_heatmaps(folder: Path, truth: StagesTable) -> None:
    print("| Slide | Reference | Map | Clusters | Three largest, major axis (mm) | Grade | Grade by size |")
    print("|---|---|---|---|---|---|---|")
    for path in sorted(folder.glob("out_*.jpg")):
        slide = path.stem.removeprefix("out_")
        heatmap = np.minimum(np.asarray(Image.open(path), np.float32) / HEATMAP_FULL_SCALE, 1)
        mask = np.asarray(Image.open(folder / f"mask_{slide}.jpg"))
        for name, probability in (
            ("truth", (mask > mask.max() / 2).astype(np.float32)),
            ("heatmap", heatmap),
        ):
            clusters = find_clusters(probability, GRID_MPP, THRESHOLD)
            axes = [cluster.major_axis_mm for cluster in clusters[:3]]
            lesions = find_lesions(probability, Grid(*probability.shape[::-1], GRID_MPP), THRESHOLD)
            diameter = max((lesion.diameter_mm for lesion in lesions), default=0)
            print(
                f"| {slide} | {truth.grades[slide]} | {name} | {len(clusters)} "
                f"| {', '.join(f'{axis:.2f}' for axis in axes)} | {grade_of(max(axes, default=0))} "
                f"| {grade_of(diameter)} ({diameter:.2f} mm) |"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds camelyon17/")
    parser.add_argument("--tries", type=int, default=EnsembleSettings.tries, help="for each fold's ensemble")
    arguments = parser.parse_args()
    folder, settings = arguments.data / "camelyon17", EnsembleSettings(tries=arguments.tries)
    truth = read_stages(folder / "stages.csv")
    agreed = stages_from(truth.grades).items() & truth.stages.items()
    print(f"The pN rule gives {len(agreed)} of the {len(truth.stages)} stages.")
    for name, read in (("heatmap_features.csv", heatmap_table), ("blob_sizes.csv", blob_table)):
        print(f"\n{name}: ", end="")
        cross_validate(read(folder / name), truth, settings)
    print()
    compare_heatmaps(folder / "heatmaps", truth)


if __name__ == "__main__":
    main()
