"""Reads the rows of a run's tasks and brings their media at hand, before any weights load."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from vl_tasks._data.loading import TaskData, load_samples
from vl_tasks._data.sources import NotAtHand, Storage
from vl_tasks._errors import UsageError
from vl_tasks._kinds.base import Answer
from vl_tasks._model import Model
from vl_tasks._progress import log
from vl_tasks._run.asking import prompt_source, protocol_for
from vl_tasks._run.parsing import stated_size
from vl_tasks._run.scoring import target_of
from vl_tasks._run.settings import rows_needed
from vl_tasks._run.training import lessons_of, load_training_rows, prepare_training_rows
from vl_tasks._spec.task import Task
from vl_tasks._spec.templates import template


@dataclass(kw_only=True)
class Preparation:
    model: Model
    storage: Storage
    limit: float | None
    skip_missing: bool
    seed: int = 0
    skip_unreadable: bool = False
    predict_only: bool = False

    def scores(self, task: Task) -> bool:
        return not (self.predict_only or task.spec.predict_only)

    def load(self, tasks: Sequence[Task], left_out: dict[str, str]) -> dict[str, TaskData]:
        """All annotations before any image, so that a mistake in the last task costs no long download.

        Passes over the tasks in `left_out`, and adds to it.
        """
        loaded: dict[str, TaskData] = {}
        for step in (self._load_rows, self._load_media):
            for task in (task for task in tasks if task.name not in left_out):
                try:
                    step(task, loaded)
                except NotAtHand as error:
                    if not self.skip_missing:
                        raise
                    log.warning("%s is left out: %s", task.name, error)
                    left_out[task.name] = str(error)
                    loaded.pop(task.name, None)
        if not loaded:
            name, reason = next(iter(left_out.items()))
            raise UsageError(f"No task can be run. {name}: {reason}")
        return loaded

    def _load_rows(self, task: Task, loaded: dict[str, TaskData]) -> None:
        prompt = prompt_source(task, self.model)
        loaded[task.name] = load_samples(
            task,
            self.storage,
            enough=None if self.skip_missing else rows_needed(self.limit),
            with_targets=self.scores(task),
            variables=template(prompt).variables if prompt else (),
        )
        if task.kind.needs_training_rows:
            loaded[task.name].training = load_training_rows(
                task, self.storage, None if self.skip_missing else self.limit
            )

    def _load_media(self, task: Task, loaded: dict[str, TaskData]) -> None:
        data, uses_images = loaded[task.name], self.model.uses_images and task.kind.uses_images
        if uses_images and self.skip_missing:
            data.fetch_media(data.samples, skip_missing=True)
            if not data.samples:
                raise NotAtHand("none of its images or videos is at hand.")
        data.limit_to(self.limit)
        if uses_images or task.kind.needs_image_size:
            data.fetch_media(data.samples, skip_missing=False)
            if self.skip_unreadable:
                data.drop_unreadable(task.name)
        if data.training:
            prepare_training_rows(task, data, self.limit, self.seed, self.skip_missing, self.skip_unreadable)
            if protocol_for(task, self.model) == "trainable":
                lessons_of(task, data)
        for sample in data.samples if task.kind.needs_image_size else ():
            if (stated := stated_size(sample)) and stated != list(sample["image"].size):
                raise UsageError(
                    f"{sample.where}: the row gives the size {stated}, but {sample['image'].path} is "
                    f"{list(sample['image'].size)} when upright, so the annotation would not fit it."
                )
            if self.scores(task):  # some annotations can only be checked against the image's size
                target_of(task, sample, Answer(None, {"image_size": list(sample["image"].size)}))
