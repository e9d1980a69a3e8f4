"""Checks the CAMELYON16 evaluation against MONAI, the organisers' lesion masks and their grades.

    python benchmarks/froc_check.py DATA

DATA/camelyon16 holds annotations.zip, evaluation_masks.zip and reference.csv. Needs MONAI.

It takes the real outlines of tumor_001 to tumor_110, with 50 seeded random points a slide, so it checks the
arithmetic and no model.

- FROC against MONAI 1.6.2, on the same masks and detections: Equal: 0.409953240 from both.
- Lesion masks against a third party's copy of the evaluation masks: Median IoU 0.972. The lowest is tumor_024
  at 0.39, and the next 0.88.
- Regions: 898, of which 499 are not ITC. Those masks have 902 and 498.
- Grade by the longest deposit, with foci within 200 um joined, against `reference.csv`: 99 of 110 match.
"""

import argparse
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import shapely
from monai.apps.pathology.utils import compute_isolated_tumor_cells
from monai.metrics import compute_fp_tp_probs, compute_froc_curve_data, compute_froc_score
from PIL import Image

from nodescout.annotations.truth import find_truths, read_truth
from nodescout.core.geometry import MPP_40X
from nodescout.core.tables import read_table, write_table
from nodescout.evaluation.camelyon16 import evaluate_camelyon16
from nodescout.findings.lesions import grade_of_outlines
from nodescout.metrics.lesion_labels import ITC_BELOW_UM, LesionLabels, label_lesions
from nodescout.slides.names import slide_key

LEVEL = 5
CELL_PX = 2**LEVEL
ITC_CELLS = ITC_BELOW_UM / (MPP_40X * CELL_PX)


def label_image(lesions: LesionLabels, shape: tuple[int, int]) -> np.ndarray:
    """The crops pasted into the whole frame."""
    image = np.zeros(shape, np.int16)
    for crop in lesions.crops:
        labels = crop.labels[max(0, -crop.top) :, max(0, -crop.left) :]
        target = image[max(0, crop.top) :, max(0, crop.left) :][: labels.shape[0], : labels.shape[1]]
        target[:] = labels[: target.shape[0], : target.shape[1]]
    return image


def draw_detections(
    tumor: shapely.MultiPolygon, shape: tuple[int, int], random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Likely points around the outlines, where matching is hardest, and unlikely ones anywhere."""
    frame = np.array(shape[::-1]) * CELL_PX
    near = random.choice(shapely.get_coordinates(tumor), 20) + random.normal(0, 150, (20, 2))
    points = np.vstack([near, random.random((30, 2)) * frame]).clip(0, frame - 1).astype(int)
    # Steps of 1/1024 give ties, and are exact in MONAI's float32.
    probabilities = np.ceil(np.append(random.beta(3, 2, 20), random.beta(1, 4, 30)) * 1024) / 1024
    return probabilities, points


def check(data: Path, work: Path) -> None:
    with zipfile.ZipFile(data / "annotations.zip") as archive:
        archive.extractall(work / "annotations")
    rows = read_table(data / "reference.csv", {"image": (), "class": ()}, ("image", "class"))
    grades = {slide_key(row["image"]): row["class"] for row in rows}
    random = np.random.default_rng(0)
    overlaps, misgraded, matches, regions = {}, [], [], []

    with zipfile.ZipFile(data / "evaluation_masks.zip") as masks:
        for slide, path in find_truths(work / "annotations").items():
            tumor = read_truth(path)
            lesions = label_lesions(tumor, MPP_40X)
            theirs = np.asarray(Image.open(masks.open(f"{slide}_evaluation_mask.png"))) > 0
            ours = label_image(lesions, theirs.shape)
            both = np.count_nonzero(ours[theirs])
            overlaps[slide] = both / (np.count_nonzero(ours) + np.count_nonzero(theirs) - both)
            regions.extend(lesions.axes_um)
            if grade_of_outlines(tumor, MPP_40X) != grades[slide]:
                misgraded.append(slide)

            probabilities, points = draw_detections(tumor, ours.shape, random)
            write_table(
                work / "predictions" / f"{slide}.csv", None, zip(probabilities, *points.T, strict=True)
            )
            itcs = compute_isolated_tumor_cells(ours, ITC_CELLS)
            matches.append(compute_fp_tp_probs(probabilities, points[:, 1], points[:, 0], ours, itcs, LEVEL))

    false_positives, hits, counts = zip(*matches, strict=True)
    curve = compute_froc_curve_data(np.hstack(false_positives), np.hstack(hits), sum(counts), len(matches))
    expected = compute_froc_score(*curve)
    metrics = evaluate_camelyon16(work / "predictions", work / "annotations", out=work / "out", errata=False)

    worst = sorted(overlaps, key=overlaps.get)[:3]
    print(f"FROC {metrics['froc']:.9f}, MONAI {expected:.9f}: {abs(metrics['froc'] - expected):.1e} apart")
    print(f"Regions {len(regions)}; not ITC {metrics['lesions']}, by MONAI {sum(counts)}")
    print(f"Mask IoU: median {np.median(list(overlaps.values())):.4f}; lowest", end=" ")
    print(", ".join(f"{slide} {overlaps[slide]:.2f}" for slide in worst))
    print(f"Grades: {len(overlaps) - len(misgraded)} of {len(overlaps)} match, not {', '.join(misgraded)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds camelyon16/")
    with tempfile.TemporaryDirectory() as scratch:
        check(parser.parse_args().data / "camelyon16", Path(scratch))
