"""Turns another tool's patch classifier into a saved model. No code in its files is run.

An ONNX graph needs one input of square RGB images, with channels first or last, and one output with a value
for each class: logits, or a last softmax or sigmoid. On the same pixels, the log-odds are within 0.001 of the
source's. An imported model runs on the CPU in fp32. It does not know which slides it was trained on, so
evaluation cannot set those apart.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import openvino as ov
from openvino import opset13 as ops
from openvino.frontend import FrontEndManager

from nodescout.core.errors import NodeScoutError, require
from nodescout.core.geometry import View
from nodescout.models.graph_files import graph_files
from nodescout.models.saved import PATCH, Model
from nodescout.models.spec import IMPORTED, ModelSpec

ONNX_DESCRIPTION = "nodescout"  # the entry of an ONNX file's metadata in which our export describes it
RESHAPING = "Reshape", "Squeeze", "Unsqueeze", "Convert", "Identity"


@dataclass(frozen=True)
class Classifier:
    """What must be known about a network, besides its graph. An ONNX file says none of it."""

    mpp: float | None = None
    size_px: int | None = None  # None: the graph's own
    mean: list[float] | None = None  # of RGB scaled to [0, 1]
    std: list[float] | None = None
    tumor_class: int | None = None  # counted from 0


def read_onnx(path: Path) -> ov.Model:
    require(path.is_file(), f"{path} does not exist.")
    readers = FrontEndManager()
    reader = readers.load_by_framework("onnx")  # `read_model` would try every other format too
    try:
        return reader.convert(reader.load(str(path)))
    except Exception as error:  # OpenVINO's readers raise kinds of their own
        cause = str(error).strip().splitlines()[-1]
        raise NodeScoutError(f"{path} is not an ONNX model that OpenVINO can read: {cause}") from None


def import_onnx(path: Path, classifier: Classifier) -> Model:
    graph = read_onnx(path)
    if not graph.has_rt_info(["framework", ONNX_DESCRIPTION]):
        return imported(graph, classifier, path.name)
    require(
        classifier == Classifier(), f"{path} is NodeScout's own, and describes itself. Pass only source=."
    )
    described = json.loads(graph.get_rt_info(["framework", ONNX_DESCRIPTION]).astype(str))
    views = tuple(View(**view) for view in described["views"])
    graph.reshape([1, len(views), views[0].size_px, views[0].size_px, 3])
    spec = ModelSpec({"name": IMPORTED, "source": path.name}, views, lesion_threshold=described["threshold"])
    return Model(spec, {PATCH: graph_files(graph, "fp32")})


def imported(graph: ov.Model, classifier: Classifier, name: str) -> Model:
    """A model whose graph takes a view's bytes and gives the tumour log-odds, as every engine expects."""
    require(
        len(graph.inputs) == len(graph.outputs) == 1 and graph.input().partial_shape.rank == ov.Dimension(4),
        f"{name} must have one input, a batch of images, and one output, a score for each class.",
    )
    mpp, mean, std = classifier.mpp, classifier.mean, classifier.std
    if mpp is None or mpp <= 0:
        raise NodeScoutError(f"Pass mpp= the microns per pixel that {name} was trained at.")
    if graph.input().element_type == ov.Type.u8:
        require(not mean and not std, f"{name} takes plain bytes. Leave mean= and std= out.")
    else:
        require(
            mean and std and len(mean) == len(std) == 3 and min(std) > 0,
            f"Pass the normalisation of {name}, for RGB from 0 to 1, such as mean=[0.485,0.456,0.406] "
            "std=[0.229,0.224,0.225]. For none, pass mean=[0,0,0] std=[1,1,1].",
        )
    spec_mean, spec_std = tuple(mean or ModelSpec.mean), tuple(std or ModelSpec.std)
    channels_first, size_px = _layout(graph, classifier.size_px, name)
    spec = ModelSpec({"name": IMPORTED, "source": name}, (View(mpp, size_px),), spec_mean, spec_std)
    try:
        graph.reshape([1, 3, size_px, size_px] if channels_first else [1, size_px, size_px, 3])
    except RuntimeError:
        raise NodeScoutError(
            f"{name} cannot take one image of {size_px} px. Export it with a batch of 1."
        ) from None
    pixels = ops.parameter([1, 1, size_px, size_px, 3], np.uint8)
    images = _as_input(pixels, spec, graph.input().element_type, channels_first)
    for consumer in graph.input().get_target_inputs():
        consumer.replace_source_output(images.output(0))
    score = _log_odds(graph.get_results()[0].input_value(0), classifier.tumor_class, name)
    return Model(spec, {PATCH: graph_files(ov.Model([score], [pixels]), "fp32")})


def _layout(graph: ov.Model, size_px: int | None, name: str) -> tuple[bool, int]:
    """Whether the colours come before the rows, and the side of an image."""
    shape = [side.get_length() if side.is_static else None for side in graph.input().partial_shape]
    require(3 in (shape[1], shape[3]), f"{name} does not take RGB images.")
    channels_first = shape[1] == 3
    height, width = shape[2:] if channels_first else shape[1:3]
    require(height == width, f"{name} takes images of {width} x {height} px. Views are square.")
    require(not height or size_px in (None, height), f"{name} takes images of {height} px, not {size_px}.")
    if not (side := height or size_px):
        raise NodeScoutError(f"{name} takes images of any size. Pass size_px= the one it was trained on.")
    return channels_first, side


def _as_input(pixels: ov.Node, spec: ModelSpec, element_type: ov.Type, channels_first: bool) -> ov.Node:
    images = ops.squeeze(pixels, 0)
    if element_type != ov.Type.u8:
        images = ops.subtract(ops.convert(images, np.float32), 255 * np.array(spec.mean, np.float32))
        images = ops.convert(ops.multiply(images, 1 / (255 * np.array(spec.std, np.float32))), element_type)
    return ops.transpose(images, [0, 3, 1, 2]) if channels_first else images


def _log_odds(output: ov.Output, tumor_class: int | None, name: str) -> ov.Node:
    """The tumour class against all the others. A last softmax or sigmoid is cut off, since it saturates."""
    require(output.partial_shape.is_static, f"The size of the output of {name} is not fixed.")
    require(
        sum(side > 1 for side in output.shape) <= 1,
        f"{name} gives a map for each image. Only classifiers can be imported.",
    )
    classes, last = int(np.prod(output.shape)), output.get_node()
    while last.get_type_name() in RESHAPING:
        last = last.input_value(0).get_node()
    if last.get_type_name() in ("Softmax", "Sigmoid"):
        output = last.input_value(0)
    logits = ops.convert(ops.reshape(output, [classes], False), np.float32)
    if classes == 1:  # it speaks for class 1
        require(tumor_class in (None, 0, 1), f"{name} has one output, so tumor_class must be 1 or 0.")
        return ops.negative(logits) if tumor_class == 0 else logits
    require(
        tumor_class in range(classes),
        f"{name} has {classes} classes. Pass tumor_class= the number of the tumour's, counted from 0.",
    )
    tumor = ops.gather(logits, np.array([tumor_class]), 0)
    if last.get_type_name() == "Sigmoid":  # each class stands alone
        return tumor
    others = ops.gather(logits, np.array([each for each in range(classes) if each != tumor_class]), 0)
    highest = ops.reduce_max(others, [0], True)
    spread = ops.log(ops.reduce_sum(ops.exp(ops.subtract(others, highest)), [0], True))
    return ops.subtract(tumor, ops.add(highest, spread))
