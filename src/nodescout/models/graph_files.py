"""An OpenVINO graph as the files that a saved model holds."""

import tempfile
from pathlib import Path

import openvino as ov

from nodescout.models.saved import NetworkFiles


def graph_files(graph: ov.Model, precision: str, half_size: bool = False) -> NetworkFiles:
    """With `half_size`, weights are stored in 16 bits. They are still computed with in 32."""
    with tempfile.TemporaryDirectory() as folder:
        ov.save_model(graph, Path(folder, f"{precision}.xml"), compress_to_fp16=half_size)
        return {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}
