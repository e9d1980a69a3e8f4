"""The four slide classifiers on features of another team's CAMELYON16 heatmaps.

Everything is fitted and tuned on the training slides. The S3VM also sees the test slides' features.

    python benchmarks/slide_classifiers.py DATA

The 30 features are the FDA DIDSR team's, of 266 training slides (109 with tumour) and 129 test slides (49).
So this compares the classifiers, and is no CAMELYON16 result.

    Classifier    Test AUC  95% interval    Accuracy at 0.5
    s3vm          0.971     0.929 to 0.998  0.961
    svm           0.966     0.919 to 0.998  0.946
    bayes         0.955     0.916 to 0.984  0.868
    forest        0.981     0.957 to 0.998  0.938

The intervals, from a bootstrap over slides, overlap too much to rank the four. The paper reports 0.992 for
the S3VM on its own heatmaps.
"""

import argparse
from pathlib import Path

import numpy as np

from nodescout.aggregators.slide_fitting import KINDS, SlideClassifierSettings
from nodescout.cohorts.camelyon16_errata import WITHDRAWN
from nodescout.cohorts.reference import read_reference
from nodescout.core.geometry import Array
from nodescout.metrics.binary import auc
from nodescout.metrics.bootstrap import bootstrap_interval
from nodescout.slides.names import slide_key


def read_split(folder: Path, *parts: str) -> tuple[Array, Array]:
    """Features and labels. The tables' first three columns are an index, the name and a partial label."""
    reference = read_reference(folder / "reference.csv")
    tables = [
        np.loadtxt(folder / f"heatmap_features_{part}.csv", str, delimiter=",", skiprows=1) for part in parts
    ]
    rows = [row for row in np.concatenate(tables) if slide_key(row[1]) not in WITHDRAWN]
    return np.array(rows)[:, 3:].astype(float), np.array([reference[slide_key(row[1])] for row in rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds camelyon16/heatmap_features_*.csv")
    folder = parser.parse_args().data / "camelyon16"
    features, labels = read_split(folder, "normal", "tumor")
    test_features, test_labels = read_split(folder, "test")
    print(f"{features.shape[1]} features; {len(labels)} training slides ({labels.sum()} tumour); ", end="")
    print(f"{len(test_labels)} test slides ({test_labels.sum()} tumour)\n")
    print("| Classifier | Test AUC | 95% interval | Accuracy at 0.5 |\n|---|---|---|---|")
    for kind in KINDS:
        classifier = SlideClassifierSettings(kind).fit(features, labels, unlabelled=test_features)
        probabilities = classifier(test_features)
        low, high = bootstrap_interval(
            list(zip(test_labels, probabilities, strict=True)), lambda draw: auc(*zip(*draw, strict=True))
        )
        note = " (saw the test slides' features, not their labels)" if classifier.saw_unlabelled else ""
        accuracy = np.mean((probabilities > 0.5) == test_labels)
        score = auc(test_labels, probabilities)
        print(f"| {kind}{note} | {score:.3f} | {low:.3f} to {high:.3f} | {accuracy:.3f} |")


if __name__ == "__main__":
    main()
