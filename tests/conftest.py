import os
from pathlib import Path

import pytest

os.environ["WANDB_MODE"] = "offline"  # a developer who is logged in must not upload test runs


@pytest.fixture(scope="session")
def reference_data():
    """The folder of real data, which is not part of the repository."""
    if not os.environ.get("NODESCOUT_REFERENCE_DATA"):
        pytest.skip("NODESCOUT_REFERENCE_DATA is not set")
    return Path(os.environ["NODESCOUT_REFERENCE_DATA"]).resolve()
