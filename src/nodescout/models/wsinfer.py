"""Imports a model in WSInfer's format: a folder with config.json and the weights.

The weights are `model.onnx`, or `model.safetensors` of an architecture that timm has, which needs the `train`
extra. Where WSInfer reads a patch and then resizes it, NodeScout reads the slide at the final size, so the
pixels differ a little. This is checked on a stand-in with random weights, not on WSInfer's published models.
"""

import json
import re
import warnings
from pathlib import Path
from typing import Any

import openvino as ov

from nodescout.core.errors import NodeScoutError, require
from nodescout.core.extras import require_installed
from nodescout.models.importing import Classifier, imported, read_onnx
from nodescout.models.saved import Model
from nodescout.models.spec import ModelSpec

CONFIG, WEIGHTS, ONNX = "config.json", "model.safetensors", "model.onnx"
TUMOR_NAME = re.compile(r"tumou?r|mets|metastasis|cancer", re.IGNORECASE)
STEPS = "Resize", "ToTensor", "Normalize"


def import_wsinfer(folder: Path, tumor_class: int | str | None = None) -> Model:
    """`tumor_class` is a name or a number, and is needed unless one class is plainly named as the tumour."""
    require((folder / CONFIG).is_file(), f"{folder} has no {CONFIG}, so it is not a WSInfer model.")
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        steps = {step["name"]: step.get("arguments") or {} for step in config["transform"]}
        unknown = ", ".join(sorted(steps.keys() - set(STEPS)))
        require(not unknown, f"{folder / CONFIG} has the step {unknown}. Only {', '.join(STEPS)} are known.")
        size_px = int(steps.get("Resize", {}).get("size", config["patch_size_pixels"]))
        normalisation = steps.get("Normalize", {"mean": ModelSpec.mean, "std": ModelSpec.std})
        classifier = Classifier(
            # The slide is read at the final size, where WSInfer reads it and then resizes.
            config["spacing_um_px"] * config["patch_size_pixels"] / size_px,
            size_px,
            list(normalisation["mean"]),
            list(normalisation["std"]),
            _tumor_class(config["class_names"], tumor_class),
        )
    except (KeyError, TypeError, ValueError) as error:
        raise NodeScoutError(f"{folder / CONFIG} is not WSInfer's: {error!r}.") from None
    graph = read_onnx(folder / ONNX) if (folder / ONNX).is_file() else _from_weights(folder, config, size_px)
    return imported(graph, classifier, folder.resolve().name)


def _tumor_class(names: list[str], chosen: int | str | None) -> int | None:
    if len(names) == 1:
        return None
    if chosen is None:
        found = [number for number, name in enumerate(names) if TUMOR_NAME.fullmatch(name)]
    else:
        found = [number for number, name in enumerate(names) if chosen in (number, name)]
    require(len(found) == 1, f"Pass tumor_class= one of {', '.join(names)}.")
    return found[0]


def _from_weights(folder: Path, config: dict[str, Any], size_px: int) -> ov.Model:
    """Builds the architecture anew with timm, since WSInfer's own file is a program."""
    way_out = f"If you trust it, convert it to {ONNX} in that folder: see docs/extending.md."
    require(
        (folder / WEIGHTS).is_file(),
        f"{folder} has no {WEIGHTS}. A TorchScript file is code, which NodeScout never runs. {way_out}",
    )
    require_installed("timm", "Importing WSInfer's weights")
    import safetensors.torch
    import timm
    import torch

    name = str(config.get("architecture"))
    require(timm.is_model(name), f"timm has no {name}, so only the TorchScript file describes it. {way_out}")
    network = timm.create_model(name, num_classes=len(config["class_names"])).eval()
    try:
        network.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
    except (RuntimeError, safetensors.SafetensorError):
        raise NodeScoutError(f"{folder / WEIGHTS} does not fit timm's {name}. {way_out}") from None
    example = torch.zeros(1, 3, size_px, size_px)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        return ov.convert_model(network, example_input=example, input=[tuple(example.shape)])
