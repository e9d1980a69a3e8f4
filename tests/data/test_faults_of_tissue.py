"""The augmentations that imitate crushed, inked and faded tissue."""

import cv2
import numpy as np
import pytest

from nodescout.data.augment import MAX_SQUASH, STAINS, Augmentation


def test_squashing_keeps_the_centre_and_the_area_and_moves_a_mask_alike():
    mask = (np.hypot(*np.indices((96, 96)) - 47.5) < 24).astype(np.uint8)
    ratios = []
    for seed in range(20):
        disc = np.dstack([mask * 255] * 3)
        view, moved = Augmentation(squash=1)([disc, mask], np.random.default_rng(seed))
        points = np.argwhere(moved)
        assert len(points) == pytest.approx(np.count_nonzero(mask), rel=0.02)
        assert points.mean(axis=0) == pytest.approx([47.5, 47.5], abs=0.3)
        assert np.mean((view[..., 0] > 127) == moved) > 0.99
        narrow, long = np.sqrt(np.linalg.eigvalsh(np.cov(points.T)))
        ratios.append(long / narrow)
    assert 1.5 < max(ratios) < MAX_SQUASH + 0.05


def test_ink_tints_the_glass_and_leaves_the_tissue_visible():
    view = np.repeat(np.array([[60, 240]], np.uint8)[..., None], 3, axis=2)
    inked = np.array([Augmentation(ink=1)([view], np.random.default_rng(seed))[0] for seed in range(50)], int)
    assert np.ptp(inked[:, 0, 1], axis=1).max() > 60
    assert (inked[:, 0, 1] - inked[:, 0, 0]).min() > 0.2 * 180


def test_either_dye_can_fade_alone():
    view = cv2.convertScaleAbs(256 * np.exp(-STAINS @ [1.0, 1.0, 0.0])[None, None] - 1)
    faded = [Augmentation(fade=1)([view], np.random.default_rng(seed))[0] for seed in range(20)]
    dyes = [np.linalg.solve(STAINS, -np.log((each[0, 0] + 1.0) / 256))[:2] for each in faded]
    assert {tuple((left > 0.9).tolist()) for left in dyes} == {(False, False), (False, True), (True, False)}
