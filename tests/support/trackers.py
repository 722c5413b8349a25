"""A tracker that keeps what it gets, and readers of what the real ones write."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from vl_tasks import hookimpl
from vl_tasks.tracker import Tracker


@dataclass
class Page(Tracker):
    title: str = ""
    is_full: bool = False
    logged: list = field(default_factory=list)
    is_closed: bool = False

    def log(self, scores):
        if self.is_full:
            raise OSError("no room")
        self.logged.append(scores)

    def close(self):
        self.is_closed = True


class Notebook:
    """A plugin with the tracker `notebook`."""

    def __init__(self):
        self.pages = []

    @hookimpl
    def vl_trackers(self):
        def page(title="", is_full=False):
            self.pages.append(Page(title, is_full))
            return self.pages[-1]

        return {"notebook": page}


def wandb_runs(folder):
    """The `run` record and the logged rows of each offline run, read with W&B's own classes."""
    import wandb
    from wandb.proto.wandb_internal_pb2 import Record
    from wandb.sdk.internal.datastore import DataStore

    wandb.teardown()  # which waits until the files are written
    runs = []
    for path in sorted(Path(folder).glob("wandb/offline-run-*/*.wandb")):
        store, records = DataStore(), []
        store.open_for_scan(str(path))
        while (content := store.scan_data()) is not None:
            records.append(Record.FromString(content))
        store.close()
        rows = [
            {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in each.history.item}
            for each in records
            if each.HasField("history")
        ]
        runs.append((next(each.run for each in records if each.HasField("run")), rows))
    return runs


def tensorboard_scalars(folder, tag):
    """The values by step, read with TensorBoard's own reader."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    return [(event.step, event.value) for event in EventAccumulator(str(folder)).Reload().Scalars(tag)]
