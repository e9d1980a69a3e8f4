"""Spawned ranks import this by name, which they cannot do with a test file."""

import torch

from nodescout.training.modules import DmcModule


class WitnessedModule(DmcModule):
    def on_train_batch_end(self, outputs, batch, batch_idx):
        torch.save(self.state_dict() | {"last_batch": batch[0]}, self.folder / f"rank{self.global_rank}.pt")
