"""The interface of an inference engine, and the choice between OpenVINO and torch."""

import logging
import shutil
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Protocol

import numpy as np

from nodescout.core.errors import require
from nodescout.core.extras import INSTALL_TRAIN, require_installed
from nodescout.core.geometry import Array, Scores
from nodescout.models.saved import PATCH, Model

log = logging.getLogger(__name__)


class Engine(Protocol):
    """Runs one network. Safe to call from many threads."""

    name: str
    hardware: str  # "CPU", or the card's name
    batch_size: int

    def __call__(self, batch: Array) -> Scores:
        """The network's log-odds: one for each sample, or a scout's whole maps end to end."""


@dataclass(frozen=True)
class EngineChoice:
    name: str = "auto"  # auto: torch on CUDA where there is a GPU, else OpenVINO
    precision: str = "auto"  # auto: half on CUDA; on a CPU, int8 if the model kept that form

    def __post_init__(self) -> None:
        require(
            self.name in ("auto", "openvino", "torch"),
            f"engine.name={self.name} is not auto, openvino or torch.",
        )
        require(self.precision in ("auto", "fp32"), f"engine.precision={self.precision} is not auto or fp32.")
        if self.name == "torch":
            require_installed("torch", "engine.name=torch")

    def open(self, model: Model, network: str = PATCH, tile_px: int | None = None) -> Engine:
        """Compiles one of the model's networks. With `tile_px`, a scout takes tiles of that side."""
        if self.name == "torch" or (self.name == "auto" and not model.spec.is_only_a_graph and _has_cuda()):
            from nodescout.engines.torch_engine import TorchEngine
            from nodescout.models.weights import torch_network

            return TorchEngine(torch_network(model, network), self.precision == "auto", dense=bool(tile_px))

        from nodescout.engines.openvino_engine import OpenVinoEngine

        files = model.networks[network]
        if "fp32.xml" not in files:  # a checkpoint
            from nodescout.models.graphs import fp32_graph
            from nodescout.models.weights import torch_network

            size = model.spec.views[0].size_px
            files = fp32_graph(
                torch_network(model, network), np.zeros((len(model.spec.views), size, size, 3), np.uint8)
            )
        precision = "int8" if self.precision == "auto" and "int8.xml" in files else "fp32"
        return OpenVinoEngine(files, precision, tile_px)


def log_in_use(engine: Engine) -> None:
    log.info("Running on the %s, with %s.", engine.hardware, engine.name)


@cache
def _has_cuda() -> bool:
    if not shutil.which("nvidia-smi"):  # spares a machine with no NVIDIA driver the import of torch
        return False
    if not find_spec("torch"):
        log.info("Running on the CPU. To use this machine's GPU, run %s.", INSTALL_TRAIN)
        return False
    import torch

    from nodescout.engines.cuda import can_use_cuda

    if not torch.cuda.is_available():
        log.info("This machine has an NVIDIA driver, but torch %s can use no GPU on it.", torch.__version__)
    return can_use_cuda()
