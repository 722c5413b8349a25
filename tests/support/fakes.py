"""Small models that record what they are asked."""

import json
import os
import signal
import time
from pathlib import Path

from vl_tasks import Model

RIGHT_BOX = "[0.05, 0.2, 0.2, 0.6]"
"""The target of `grounding_rows`, in the default dialect."""


class Recording(Model):
    def __init__(self, answer, protocol, identity=None):
        self.batches, self.loads, self._identity = [], 0, identity
        setattr(self, protocol, lambda batch: self.batches.append(batch) or [answer(item) for item in batch])

    def fingerprint(self):
        return self._identity

    def load(self, device):
        self.loads += 1

    @property
    def inputs(self):
        return [item for batch in self.batches for item in batch]


def saying(answer=RIGHT_BOX, identity=None):
    return Recording(answer if callable(answer) else lambda _: answer, "generate", identity)


def scoring(score=lambda item: len(item.text), identity=None):
    return Recording(score, "score", identity)


def embedding(embed, identity=None):
    return Recording(embed, "embed", identity)


class Constant(Model):
    def embed(self, batch):
        return [[0.3, -0.7, 0.2]] * len(batch)


class Scripted(Model):
    """For child processes. It logs each batch to `calls.jsonl`; the environment tells it when to fail."""

    def fingerprint(self):
        return {}

    def load(self, device):
        self.finished = 0

    def generate(self, batch):
        rank = os.environ.get("RANK", "0")
        if os.environ.get("KILL_AFTER") == str(self.finished) and rank == os.environ.get("ON_RANK", "0"):
            os.kill(os.getpid(), signal.SIGKILL)
        if os.environ.get("RAISE_ON_RANK") == rank:
            raise RuntimeError("a fault in the model")
        time.sleep(float(os.environ.get(f"SECONDS_ON_RANK_{rank}", 0)))
        self.finished += 1
        with Path("calls.jsonl").open("a") as calls:
            calls.write(json.dumps({"rank": rank, "prompts": [item.prompt for item in batch]}) + "\n")
        return [f"[0.05, 0.2, 0.2, 0.{int(item.image_key, 16) % 8 + 2}]" for item in batch]


class FailsOnOneRow(Model):
    def generate(self, batch):
        return [RIGHT_BOX * (1 // ("thing 5" not in item.prompt)) for item in batch]
