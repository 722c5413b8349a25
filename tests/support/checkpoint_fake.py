"""A model plugin whose checkpoints are folders with one text file, for sweeps."""

import json
import os
import weakref
from pathlib import Path

from support.fakes import RIGHT_BOX
from vl_tasks import Model, UsageError, hash_files

ALIVE = weakref.WeakSet()


class Skilled(Model):
    """It gets as many things right as `skill.txt` says. It notes each load in `loads.jsonl`."""

    def __init__(self, pretrained):
        self.file = Path(pretrained, "skill.txt")
        self.cycle = self  # as a network has

    def fingerprint(self):
        return {"files": hash_files([self.file])}

    def load(self, device):
        self.skill, _, self.trait = self.file.read_text().partition(" ")
        with Path("loads.jsonl").open("a") as loads:
            loads.write(json.dumps({"model": self.file.parent.name, "others_alive": len(ALIVE)}) + "\n")
        ALIVE.add(self)
        if self.trait == "eats_the_rows":
            Path("boxes.jsonl").unlink(missing_ok=True)
        if self.trait in ("damaged", f"damaged_on_{os.environ.get('RANK')}"):
            raise UsageError(f"{self.file} is damaged.")

    def generate(self, batch):
        known = [f"thing {number}" for number in range(int(self.skill))]
        return [RIGHT_BOX if any(each in item.prompt for each in known) else "[0, 0, 1, 1]" for item in batch]


class Nameless(Skilled):
    def fingerprint(self):
        return None
