"""OpenVINO on a CPU."""

from queue import SimpleQueue

import numpy as np
import openvino as ov

from nodescout.errors import NodeScoutError
from nodescout.geometry import Array, Scores
from nodescout.models.saved import NetworkFiles
from nodescout.parallel import allowed_cores


class OpenVinoEngine:
    """One single-threaded stream a core: small networks scale better across samples than within one."""

    batch_size = 8

    def __init__(self, files: NetworkFiles, precision: str) -> None:
        self.name = f"openvino {precision}"
        cores = allowed_cores()
        settings = {
            "NUM_STREAMS": cores,
            "INFERENCE_NUM_THREADS": cores,
            "ENABLE_CPU_PINNING": False,  # reader threads share these cores
            "INFERENCE_PRECISION_HINT": "f32",  # some CPUs would otherwise drop to bf16 or f16
        }
        core = ov.Core()
        try:
            graph = core.read_model(files[f"{precision}.xml"], files[f"{precision}.bin"])
        except RuntimeError:
            raise NodeScoutError(
                "This OpenVINO cannot read the model's graph. Pass engine.name=torch."
            ) from None
        compiled = core.compile_model(graph, "CPU", settings)
        self.idle: SimpleQueue[ov.InferRequest] = SimpleQueue()
        for _ in range(cores):
            self.idle.put(compiled.create_infer_request())

    def __call__(self, batch: Array) -> Scores:
        request = self.idle.get()
        try:
            return np.array(
                [request.infer(sample[None], share_inputs=True)[0].item() for sample in batch], np.float32
            )
        finally:
            self.idle.put(request)
