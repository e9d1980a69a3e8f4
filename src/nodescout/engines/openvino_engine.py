"""Runs a network with OpenVINO, on a CPU."""

from functools import cache, lru_cache
from queue import SimpleQueue

import numpy as np
import openvino as ov

from nodescout.core.errors import NodeScoutError
from nodescout.core.geometry import Array, Scores
from nodescout.core.parallel import allowed_cores
from nodescout.models.saved import NetworkFiles

KEPT_GRAPHS = 7  # one detection can use a gate, a scout at two sizes, a checker, a patch model and a filter


class OpenVinoEngine:
    """One single-threaded stream a core: small networks scale better across samples than within one."""

    hardware = "CPU"

    def __init__(self, files: NetworkFiles, precision: str, tile_px: int | None = None) -> None:
        self.name, self.batch_size = f"openvino {precision}", 1 if tile_px else 8
        cores = allowed_cores()
        compiled = _compiled(files[f"{precision}.xml"], files[f"{precision}.bin"], tile_px, cores)
        self.idle: SimpleQueue[ov.InferRequest] = SimpleQueue()
        for _ in range(cores):
            self.idle.put(compiled.create_infer_request())
        # The bindings set themselves up on first use, and can deadlock if two threads get there together.
        inputs = compiled.input()
        self(np.zeros(tuple(inputs.shape), inputs.element_type.to_dtype()))

    def __call__(self, batch: Array) -> Scores:
        request = self.idle.get()
        try:
            return np.concatenate([request.infer(one[None], share_inputs=True)[0].ravel() for one in batch])
        finally:
            self.idle.put(request)


@lru_cache(KEPT_GRAPHS)
def _compiled(xml: bytes, weights: bytes, tile_px: int | None, cores: int) -> ov.CompiledModel:
    """Compiling can take a second, which a program that calls `detect` for each slide should pay once."""
    settings = {
        "NUM_STREAMS": cores,
        "INFERENCE_NUM_THREADS": cores,
        "ENABLE_CPU_PINNING": False,  # reader threads share these cores
        "INFERENCE_PRECISION_HINT": "f32",  # some CPUs would otherwise drop to bf16 or f16
    }
    core = _core()
    try:
        graph = core.read_model(xml, weights)
    except RuntimeError:
        raise NodeScoutError("This OpenVINO cannot read the model's graph. Pass engine.name=torch.") from None
    if tile_px:
        graph.reshape([1, 1, tile_px, tile_px, 3])
    return core.compile_model(graph, "CPU", settings)


@cache
def _core() -> ov.Core:
    """The one OpenVINO core. It is never unloaded, since the next Ctrl-C would then be a crash."""
    return ov.Core()
