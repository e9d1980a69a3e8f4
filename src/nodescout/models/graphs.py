"""Converts torch modules to the OpenVINO graphs that a saved model holds."""

import io
import logging
import warnings
from contextlib import redirect_stdout

import openvino as ov
import torch
from torch import nn

from nodescout.core.geometry import Array
from nodescout.models.graph_files import graph_files
from nodescout.models.saved import NetworkFiles

FASTER_IN_FP32 = ["AvgPool", "MatMul", "ReduceMax", "ReduceMean"]


def fp32_graph(network: nn.Module, example: Array, half_size: bool = False) -> NetworkFiles:
    """A graph for one sample at a time, which keeps a CPU's caches warm and scores independent of order."""
    sample = torch.from_numpy(example[None].copy())
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        graph = ov.convert_model(network.eval(), example_input=sample, input=[tuple(sample.shape)])
    return graph_files(graph, "fp32", half_size)


def int8_graph(files: NetworkFiles, calibration: Array) -> NetworkFiles:
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # NNCF makes it look for CUDA
    import nncf
    from nncf.quantization.range_estimator import RangeEstimatorParametersSet

    nncf.set_log_level(logging.ERROR)
    tuning = nncf.AdvancedQuantizationParameters(
        # 7-bit weights: without VNNI, sums of 8-bit products saturate and give wrong scores.
        overflow_fix=nncf.OverflowFix.ENABLE,
        # The default range is the mean of each patch's extremes. That clips the very peaks that max
        # pooling reports, and can shift a whole slide's scores while leaving the AUC as it was.
        activations_range_estimator_params=RangeEstimatorParametersSet.MINMAX,
    )
    graph = ov.Core().read_model(files["fp32.xml"], files["fp32.bin"])
    # Nearly all of a transformer's work is in matrix products, and NNCF has a mode for their outliers.
    is_transformer = any(node.get_type_name() == "ScaledDotProductAttention" for node in graph.get_ops())
    in_fp32 = [kind for kind in FASTER_IN_FP32 if not (is_transformer and kind == "MatMul")]
    # NNCF's own progress bars cannot be switched off.
    with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore", category=FutureWarning):
        graph = nncf.quantize(
            graph,
            nncf.Dataset(list(calibration[:, None])),
            subset_size=len(calibration),
            ignored_scope=nncf.IgnoredScope(types=in_fp32, validate=False),
            model_type=nncf.ModelType.TRANSFORMER if is_transformer else None,
            advanced_parameters=tuning,
        )
    return graph_files(graph, "int8")


def spliced_int8_graph(early: NetworkFiles, late: NetworkFiles) -> NetworkFiles:
    """One scout's int8 graph up to its pooling, followed by the rest of another's fp32 graph."""
    first = ov.Core().read_model(early["int8.xml"], early["int8.bin"])
    second = ov.Core().read_model(late["fp32.xml"], late["fp32.bin"])
    features, replaced = (
        next(node for node in graph.get_ops() if node.get_type_name() == "MaxPool").output(0)
        for graph in (first, second)
    )
    for consumer in replaced.get_target_inputs():
        consumer.replace_source_output(features)
    return graph_files(ov.Model(second.get_results(), first.get_parameters()), "int8")
