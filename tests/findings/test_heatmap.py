import numpy as np
import pytest
from scipy import ndimage, special

from nodescout.core.geometry import Grid
from nodescout.findings.heatmap import scouted_heatmap
from nodescout.sampling.scout_map import STEP_UM, on_steps


@pytest.mark.parametrize(("seed", "smoothing_um"), [(0, 12.0), (1, 31.0), (2, 90.0)])
def test_scattered_tissue_is_smoothed_as_the_whole_frame_would_be(seed, smoothing_um):
    rng, grid = np.random.default_rng(seed), Grid(601 * 8, 803 * 8, 0.972)
    tissue = ndimage.maximum_filter(rng.random(grid.shape) < 4e-5, 31)
    tissue[-9:, -9:] = True
    known = on_steps(tissue)
    scout = np.where(known, rng.normal(0, 8, known.shape), np.nan).astype(np.float16)
    heatmap, _ = scouted_heatmap(grid, tissue, scout, np.empty((0, 2), int), np.empty(0), smoothing_um)

    total, weight = (
        ndimage.gaussian_filter(np.float64(each), smoothing_um / STEP_UM, mode="constant")
        for each in (np.nan_to_num(scout), known)
    )
    expected = special.expit(total / np.maximum(weight, 1e-9)).repeat(2, 0).repeat(2, 1)[:803, :601]
    np.testing.assert_allclose(heatmap, expected * tissue, atol=1e-3)
