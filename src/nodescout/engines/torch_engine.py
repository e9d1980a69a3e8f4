"""Runs a network with torch: on CUDA where there is a GPU, and on a CPU as the reference."""

from threading import Lock

import torch
from torch import nn

from nodescout.core.geometry import Array, Scores
from nodescout.engines.cuda import can_use_cuda


class TorchEngine:
    def __init__(self, network: nn.Module, allow_half: bool, dense: bool = False) -> None:
        on_gpu = can_use_cuda()
        self.device = torch.device("cuda" if on_gpu else "cpu")
        self.half = on_gpu and allow_half
        self.name = f"torch {self.device.type} {'fp16' if self.half else 'fp32'}"
        self.hardware = torch.cuda.get_device_name() if on_gpu else "CPU"
        self.batch_size = (8 if dense else 64) if on_gpu else (1 if dense else 4)
        self.network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.lock = Lock()

    def __call__(self, batch: Array) -> Scores:
        inputs = torch.from_numpy(batch).to(self.device)  # pixels travel as uint8: a quarter of the bytes
        with (
            self.lock,
            torch.inference_mode(),
            torch.autocast("cuda", torch.float16, enabled=self.half),
            torch.backends.cudnn.flags(enabled=True, allow_tf32=self.half),  # else fp32 keeps only 10 bits
        ):
            scores = self.network(inputs)
        return scores.float().cpu().numpy().ravel()
