"""Grafting, sharpness, mirrored edges, blur and fading."""

import cv2
import numpy as np
import pytest
from support import texture

from nodescout import View
from nodescout.data.augment import Augmentation
from nodescout.data.grafts import Ellipse, Grafting, mean_density, with_density_gain
from nodescout.data.patch import LabelledViews
from nodescout.data.sharpness import with_sharpness

SCOUT = Grafting([View(0.972, 96)], [View(0.972, 32)], 0.0)
DMC_VIEWS = [View(1.944, 64), View(0.972, 64)]


def flat(level, size=96, views=1, label=0, mask=None):
    return LabelledViews([np.full((size, size, 3), level, np.uint8)] * views, [label] * views, mask)


def striped(label, **options):
    """Told from a flat host whatever its colour becomes: only its even rows are white."""
    patch = flat(60, label=label, **options)
    patch.views[0][::2] = 255
    return patch


def grafted_pixels(view):
    return cv2.dilate((view[..., 0] > 200).astype(np.uint8), np.ones((2, 1))) > 0


def test_a_density_gain_follows_beer_and_lambert():
    pixels = np.full((4, 4, 3), 127, np.uint8)  # half the light
    assert with_density_gain(pixels, np.array([1, 2, 3]))[0, 0].tolist() == [127, 63, 31]
    np.testing.assert_allclose(mean_density(pixels), np.log(2), rtol=1e-5)


@pytest.mark.parametrize("mpp", [0.25, 0.972, 2.0])
def test_an_ellipse_has_its_area_at_any_resolution(mpp):
    opacity = Ellipse(60, 90, x_um=10).opacity(View(mpp, round(200 / mpp)))
    assert (opacity > 0.5).sum() * mpp**2 == pytest.approx(np.pi * 30 * 45, rel=0.02)
    assert (np.nonzero(opacity > 0.5)[1].mean() + 0.5 - len(opacity) / 2) * mpp == pytest.approx(10, abs=0.5)


def test_a_scouts_graft_is_tumor_exactly_when_it_reaches_the_labelled_square():
    labels = []
    for seed in range(200):
        patch = SCOUT(striped(1), flat(120), np.random.default_rng(seed))
        covered = grafted_pixels(patch.views[0])[32:64, 32:64].mean()
        assert covered > 0.85 if patch.view_labels == [1] else covered == 0
        labels += patch.view_labels
    assert 0.7 < np.mean(labels) < 0.95


def test_benign_grafts_have_the_same_seams_and_stay_normal():
    for seed in range(20):
        tumor, benign = (SCOUT(striped(label), flat(120), np.random.default_rng(seed)) for label in (1, 0))
        np.testing.assert_array_equal(tumor.views, benign.views)
        assert benign.view_labels == [0]


def test_each_view_is_labelled_by_how_much_of_it_the_graft_covers():
    grafting, seen = Grafting(DMC_VIEWS, DMC_VIEWS, 0.5), set()
    for seed in range(40):
        patch = grafting(striped(1, size=64, views=2), flat(120, 64, 2), np.random.default_rng(seed))
        for view, label in zip(patch.views, patch.view_labels, strict=True):
            share = grafted_pixels(view).mean()
            assert label == (share > 0.5) or abs(share - 0.5) < 0.03
        seen.add(tuple(patch.view_labels))
    assert seen == {(0, 1), (1, 1)}


def test_a_mask_is_grafted_with_its_pixels():
    donor = striped(1, size=224, mask=np.ones((224, 224), np.uint8))
    patch = SCOUT(donor, flat(120, 224, mask=np.zeros((224, 224), np.uint8)), np.random.default_rng(0))
    assert 0 < patch.mask.mean() < 0.3
    assert np.mean(grafted_pixels(patch.views[0]) != patch.mask) < 0.01


def test_a_grainy_and_a_soft_copy_come_out_alike_at_one_sharpness():
    noise = np.random.default_rng(0).normal(size=(2, 96, 96))
    tissue = 130 + 130 * cv2.GaussianBlur(noise[0], (0, 0), 1.2)
    soft, grainy = (np.dstack([tissue + sd * noise[1]] * 3).clip(0, 255).astype(np.uint8) for sd in (3, 20))

    def finest_share(image):
        """Of the amplitude spectrum, above a quarter of a cycle a pixel."""
        power = abs(np.fft.rfft(image[..., 1] - image.mean())) ** 2
        return np.sqrt(power[:, 24:].sum() / power.sum())

    assert finest_share(grainy) > 2.5 * finest_share(soft)
    for target in 0.55, 0.7:
        shares = [finest_share(with_sharpness(image, target)) for image in (soft, grainy)]
        assert shares[0] == pytest.approx(shares[1], rel=0.3)


def test_a_mirrored_edge_keeps_the_centre_and_moves_the_mask_with_the_pixels():
    image = texture(96, 96)
    for seed in range(5):
        view, mask = Augmentation(mirror=1)([image, image[..., 0]], np.random.default_rng(seed))
        np.testing.assert_array_equal(view[:48], image[:48])
        np.testing.assert_array_equal(view[..., 0], mask)
        assert any((view[edge : edge + 9] == view[edge - 9 : edge][::-1]).all() for edge in range(48, 69))


def test_fading_both_dyes_scales_every_density_alike_and_blur_keeps_the_mean(monkeypatch):
    monkeypatch.setattr("nodescout.data.augment.FADING_DYES", [(1, 1, 1)])
    image = texture(64, 64) // 2 + 40
    for seed in range(10):
        (faded,) = Augmentation(fade=1)([image], np.random.default_rng(seed))
        left = mean_density(faded) / mean_density(image)
        assert 0.24 < left.min() <= left.max() < min(0.71, left.min() + 0.01)
        (blurred,) = Augmentation(blur=1)([image], np.random.default_rng(seed))
        assert blurred.std() < image.std() and blurred.mean() == pytest.approx(image.mean(), abs=0.5)
