"""TIAToolbox or LazySlide on one slide, as their manuals do it. Runs in that peer's own environment.

They score every tile whatever the scores are, so the networks' weights are random. Given several batch
sizes or worker counts, it tries each pair and prints the fastest.
"""

import argparse
import itertools
import json
import runpy
import tempfile
import time
from pathlib import Path

import torch
import torchvision

TILES = {"resnet18": (96, 0.972), "trunk": (256, 0.486)}  # px and mpp, side by side
DENSENET = Path(__file__).parents[2] / "src/nodescout/models/densenet.py"


def features(network: str) -> tuple[torch.nn.Module, int]:
    if network == "trunk":
        return runpy.run_path(str(DENSENET))["DenseNet"](), 174
    return torch.nn.Sequential(*list(torchvision.models.resnet18().children())[:-2]), 512


def tiatoolbox(slide: Path, network: str, batch: int, workers: int, out: Path) -> int:
    """Runs TIAToolbox. It is given a composite's tissue mask, and finds a real slide's tissue itself."""
    import zarr
    from tiatoolbox.models.architecture.vanilla import CNNModel
    from tiatoolbox.models.engine.patch_predictor import PatchPredictor

    (side, mpp), model = TILES[network], CNNModel("resnet18", 2)
    model.feat_extract, channels = features(network)
    model.classifier = torch.nn.Linear(channels, 2)
    mask = slide.with_name(f"{slide.stem}_tissue.png")
    results = PatchPredictor(model, batch, workers, verbose=False).run(
        [slide],
        masks=[mask] if mask.exists() else None,
        patch_mode=False,
        input_resolutions=[{"units": "mpp", "resolution": mpp}],
        patch_input_shape=(side, side),
        stride_shape=(side, side),
        save_dir=out / "result",
        output_type="zarr",
        return_probabilities=True,
    )
    return zarr.open(results[slide], mode="r")["probabilities"].shape[0]


def lazyslide(slide: Path, network: str, batch: int, workers: int, out: Path) -> int:
    import lazyslide
    from torchvision.transforms import v2

    (side, mpp), (trunk, channels) = TILES[network], features(network)
    head = torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(channels, 2)
    data = lazyslide.open_wsi(slide, store=str(out))
    lazyslide.pp.find_tissues(data)
    lazyslide.pp.tile_tissues(data, side, mpp=mpp)
    lazyslide.tl.feature_extraction(
        data,
        torch.nn.Sequential(trunk, *head).eval(),
        model_name=network,
        transform=v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]),
        batch_size=batch,
        num_workers=workers,
        device="cpu",
        pbar=False,
    )
    return len(data["tiles"])


def main() -> None:
    peers = {peer.__name__: peer for peer in (tiatoolbox, lazyslide)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=peers)
    parser.add_argument("network", choices=TILES)
    parser.add_argument("slide", type=Path)
    parser.add_argument("--batch", type=int, nargs="+", required=True)
    parser.add_argument("--workers", type=int, nargs="+", required=True)
    options = parser.parse_args()
    choices, trials = list(itertools.product(options.batch, options.workers)), {}
    for batch, workers in choices + choices[: len(choices) > 1]:  # the first try also paid for the imports
        with tempfile.TemporaryDirectory() as out:
            start = time.perf_counter()
            tiles = peers[options.peer](options.slide, options.network, batch, workers, Path(out))
            trials[batch, workers] = time.perf_counter() - start
        print(f"Batches of {batch}, {workers} workers: {trials[batch, workers]:.1f} s")
    batch, workers = min(trials, key=trials.get)
    side, mpp = TILES[options.network]
    print(json.dumps({"batch": batch, "workers": workers, "mm2": round(tiles * (side * mpp / 1000) ** 2, 1)}))


if __name__ == "__main__":
    main()
