"""One rank of a training loop. It writes what its evaluations gave to `rankN.json`."""

import json
import os
import sys
from pathlib import Path

import torch

from vl_tasks import HarnessError, Suite


class Network(torch.nn.Module):
    """Its batch norm sees other data on each rank."""

    def __init__(self):
        super().__init__()
        self.norm, self.images, self.fails = torch.nn.BatchNorm1d(3), 0, False

    def forward(self, values):
        return self.norm(values)

    def embed(self, batch):
        if self.fails:
            raise RuntimeError("a fault on one rank")
        self.images += sum(item.image is not None for item in batch)
        rows = [item.image.getpixel((0, 0)) if item.image else item.text.encode()[-3:] for item in batch]
        return self(torch.tensor(list(map(list, rows))) / 255).detach()


rank, network = int(os.environ["RANK"]), Network()
torch.distributed.init_process_group("gloo", f"file://{Path.cwd()}/group", rank=rank, world_size=2)
wrapped = torch.nn.parallel.DistributedDataParallel(network)
wrapped(torch.rand(8, 3) + 5 * rank).sum().backward()
found = {"own_mean": network.norm.running_mean.tolist()}

suite = Suite(sys.argv[1], batch_size=2, output_path="out")
network.fails = rank == 1
try:
    suite.run(wrapped, step=0, all_ranks=True)
except (HarnessError, RuntimeError) as error:
    found["error"] = str(error)
network.fails, network.images = False, 0
found["shared"] = suite.run(wrapped, step=1, all_ranks=True)
found["images"] = network.images
assert network.training
assert network.norm.running_mean.tolist() == found["own_mean"]
found["alone"] = Suite(sys.argv[1]).run(wrapped)

wrapped(torch.rand(8, 3)).sum().backward()  # the training's own group is still in step
Path(f"rank{rank}.json").write_text(json.dumps(found))
torch.distributed.destroy_process_group()
