"""Training on several devices, by Lightning's DDP.

On several nodes, launch it with `srun` or `torchrun`:

    srun --nodes=2 --ntasks-per-node=4 nodescout train ... trainer.devices=4 trainer.num_nodes=2 out=RUN

As in Lightning, a SLURM job named `bash` or `interactive` is taken for a shell, so name an allocation:
`salloc --job-name=train`. Every rank takes the same number of steps, however few or uneven the shards, and
validation counts each sample once.
"""

import os
from typing import Any

from pytorch_lightning.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from pytorch_lightning.strategies import DDPStrategy

from nodescout.core.errors import require

INTERACTIVE_JOBS = "bash", "interactive"  # by these job names, Lightning knows a shell under SLURM


def launched_rank() -> int | None:
    """This process's rank, if torchrun or srun started one for each device."""
    if _under_torchrun():  # it comes first, since it can run inside SLURM
        return int(os.environ["RANK"]) if int(os.environ["WORLD_SIZE"]) > 1 else None
    # Lightning goes by SLURM_NTASKS. A batch script has that too, and would wait for ranks that never start.
    several_tasks = int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1
    if several_tasks and os.environ.get("SLURM_JOB_NAME") not in INTERACTIVE_JOBS:
        return int(os.environ["SLURM_PROCID"])
    return None


def distribution(options: dict[str, Any]) -> dict[str, Any]:
    """The Trainer's arguments for DDP. Ranks that were not launched are spawned for the fit alone."""
    launched = launched_rank() is not None
    # Left to choose, Lightning takes a one-task SLURM job, such as a part of a sweep, for a cluster to join.
    arguments: dict[str, Any] = {"plugins": [_launcher() if launched else LightningEnvironment()]}
    if launched or options["devices"] != 1:
        arguments["strategy"] = DDPStrategy(
            start_method="popen" if launched else "spawn",
            find_unused_parameters=True,  # each backward pass of the two-stage loss reaches only some
            broadcast_buffers=False,  # it would make a rank with no validation batch stall the others
        )
    return arguments


def require_a_process_for_each_device(devices: int, nodes: int) -> None:
    """Refuses a launch that would hang, or train the same run several times over."""
    if launched_rank() is None:
        require(nodes == 1, "Several nodes need a process for each device. Start them with srun or torchrun.")
        require(
            int(os.environ.get("RANK", os.environ.get("SLURM_PROCID", 0))) == 0,
            "This is one of several processes that cannot join each other. Start them with torchrun, or "
            "with srun in a job that is not named bash or interactive (salloc --job-name=train).",
        )
        return
    processes = _launcher().world_size()
    started_nodes = int(os.environ.get("GROUP_WORLD_SIZE" if _under_torchrun() else "SLURM_NNODES", nodes))
    require(
        (devices * nodes, nodes) == (processes, started_nodes),
        f"{processes} processes were started, and each needs a device. "
        f"Pass trainer.devices={processes // started_nodes} trainer.num_nodes={started_nodes}.",
    )


def _under_torchrun() -> bool:
    return {"RANK", "LOCAL_RANK", "WORLD_SIZE"} <= os.environ.keys()


def _launcher() -> ClusterEnvironment:
    if _under_torchrun():
        return TorchElasticEnvironment()
    require(
        "SLURM_NTASKS_PER_NODE" in os.environ, "Lightning needs srun --ntasks-per-node= in place of --ntasks."
    )
    return SLURMEnvironment(auto_requeue=False)  # it would save checkpoints outside the run's folder
