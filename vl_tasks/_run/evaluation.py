"""One run of a model over tasks. Everything that can be checked is checked before weights load."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from vl_tasks._data.loading import TaskData, load_samples
from vl_tasks._data.sample import Sample
from vl_tasks._data.sources import NotAtHand, Storage
from vl_tasks._engine.engine import Engine
from vl_tasks._engine.store import Store
from vl_tasks._engine.world import World
from vl_tasks._errors import UsageError
from vl_tasks._files import hash_value
from vl_tasks._kinds.base import Answer
from vl_tasks._model import Model
from vl_tasks._progress import log
from vl_tasks._report.results import Results
from vl_tasks._run.asking import asking_for, prompt_source, protocol_for, refusal
from vl_tasks._run.judging import Judges
from vl_tasks._run.models import ChosenModel, open_store
from vl_tasks._run.parsing import stated_size
from vl_tasks._run.scoring import score_task, target_of, usable_metrics
from vl_tasks._run.settings import rows_needed
from vl_tasks._run.training import load_training_rows, prepare_training_rows
from vl_tasks._spec.catalog import Selection
from vl_tasks._spec.task import Task
from vl_tasks._spec.templates import template
from vl_tasks._transfer.tuned import Lesson, TunedModel, tuning_identity

_TRAINING_PART_SIZE = 32


@dataclass(kw_only=True)
class Evaluation:
    chosen: ChosenModel
    storage: Storage
    world: World
    limit: float | None
    batch_size: int | None
    seed: int
    skip_missing: bool
    predict_only: bool
    no_cache: bool

    def run(self, selection: Selection, tasks: Sequence[Task], results: Results) -> None:
        model = self.chosen.model
        tasks = [task for task in tasks if self._can_do(task, selection, results)]
        with self.world.one_per_machine_first():
            loaded = self._load_all(tasks, results)
        runnable = [task for task in tasks if task.name in loaded]
        untuned = [task for task in runnable if protocol_for(task, model) != "trainable"]
        if untuned:
            store = self._store(self.chosen.fingerprint, self.chosen.identity)
            self._run_tasks(untuned, model, store, loaded, results)
        for task in (task for task in runnable if task not in untuned):
            self._run_tuned(task, loaded, results)

    def _run_tasks(
        self,
        tasks: Sequence[Task],
        model: Model,
        store: Store,
        loaded: dict[str, TaskData],
        results: Results,
        **facts: Any,
    ) -> None:
        askings = {
            task.name: asking_for(
                task, model, self.seed, _training_rows(loaded[task.name]), self.world.device
            )
            for task in tasks
        }
        jobs = {task.name: task.kind.infer(loaded[task.name].samples, askings[task.name]) for task in tasks}
        finished = Engine(model, store, self.world, self.batch_size).run(jobs)
        for task, (name, answers, usage) in zip(tasks, finished, strict=True):
            data = loaded.pop(name)
            if self._scores(task):
                askings[name].facts.update(self._judges.judge(task, data, answers, model.dialect))
            if self.world.rank == 0:
                result = score_task(
                    task, data, answers, self.seed, dialect=model.dialect, predict_only=not self._scores(task)
                )
                results.add(
                    result, computed=usage.computed, reused=usage.reused, facts=askings[name].facts | facts
                )
                log.info("%s: done (%d requests computed, %d reused)", name, usage.computed, usage.reused)

    def _run_tuned(self, task: Task, loaded: dict[str, TaskData], results: Results) -> None:
        lessons, recipe = self._lessons(task, loaded[task.name]), task.kind.options.recipe
        identity = tuning_identity(self.chosen.fingerprint, recipe, lessons, self.seed)
        fingerprint = self.chosen.fingerprint and hash_value(identity)
        is_kept = fingerprint and not self.no_cache
        model = TunedModel(
            self.chosen.model,
            recipe,
            lessons,
            seed=self.seed,
            world=self.world,
            part_size=self.batch_size or _TRAINING_PART_SIZE,
            checkpoint=self.storage.cache_dir / "tuned" / "v1" / f"{fingerprint}.safetensors"
            if is_kept
            else None,
        )
        facts = {"tuned_fingerprint": fingerprint, "training_rows": len(lessons)}
        self._run_tasks([task], model, self._store(fingerprint, identity), loaded, results, **facts)

    def _lessons(self, task: Task, data: TaskData) -> list[Lesson]:
        try:
            return task.kind._lessons(_training_rows(data))
        except ValueError as error:
            raise task.document.error(("train",), f"{error}.") from error

    def _scores(self, task: Task) -> bool:
        return not (self.predict_only or task.spec.predict_only)

    def _can_do(self, task: Task, selection: Selection, results: Results) -> bool:
        model = self.chosen.model
        if (reason := refusal(task, model, self.chosen.name)) is None:
            if self._scores(task):
                usable_metrics(task, model.gives_match_probability)
                self._judges.of(task)
            return True
        if task.name in selection.required:
            raise task.document.error(("kind",), f"cannot run {task.name}: {reason} Leave it out of --tasks.")
        log.info("%s is left out: %s", task.name, reason)
        results.leave_out(task.name, reason)
        return False

    def _load_all(self, tasks: Sequence[Task], results: Results) -> dict[str, TaskData]:
        """All annotations before any image, so that a mistake in the last task costs no long download."""
        loaded: dict[str, TaskData] = {}
        for step in (self._load_rows, self._load_media):
            for task in (task for task in tasks if task.name not in results.left_out):
                try:
                    step(task, loaded)
                except NotAtHand as error:
                    if not self.skip_missing:
                        raise
                    log.warning("%s is left out: %s", task.name, error)
                    results.leave_out(task.name, str(error))
                    loaded.pop(task.name, None)
        if not loaded:
            name, reason = next(iter(results.left_out.items()))
            raise UsageError(f"No task can be run. {name}: {reason}")
        return loaded

    def _load_rows(self, task: Task, loaded: dict[str, TaskData]) -> None:
        prompt = prompt_source(task, self.chosen.model)
        loaded[task.name] = load_samples(
            task,
            self.storage,
            enough=None if self.skip_missing else rows_needed(self.limit),
            with_targets=self._scores(task),
            variables=template(prompt).variables if prompt else (),
        )

        if task.kind.needs_training_rows:
            loaded[task.name].training = load_training_rows(
                task, self.storage, None if self.skip_missing else self.limit
            )

    def _load_media(self, task: Task, loaded: dict[str, TaskData]) -> None:
        data, uses_images = loaded[task.name], self.chosen.model.uses_images and task.kind.uses_images
        if uses_images and self.skip_missing:
            data.fetch_media(data.samples, skip_missing=True)
            if not data.samples:
                raise NotAtHand("none of its images or videos is at hand.")
        data.limit_to(self.limit)
        if uses_images or task.kind.needs_image_size:
            data.fetch_media(data.samples, skip_missing=False)
        if data.training:
            prepare_training_rows(task, data, self.limit, self.seed, self.skip_missing)
            if protocol_for(task, self.chosen.model) == "trainable":
                self._lessons(task, data)
        for sample in data.samples if task.kind.needs_image_size else ():
            if (stated := stated_size(sample)) and stated != list(sample["image"].size):
                raise UsageError(
                    f"{sample.where}: the row gives the size {stated}, but {sample['image'].path} is "
                    f"{list(sample['image'].size)} when upright, so the annotation would not fit it."
                )
            if self._scores(task):  # some annotations can only be checked against the image's size
                target_of(task, sample, Answer(None, {"image_size": list(sample["image"].size)}))

    def _store(self, fingerprint: str | None, identity: Mapping[str, Any]) -> Store:
        return open_store(self.storage, self.chosen.name, fingerprint, identity, self.no_cache)

    @cached_property
    def _judges(self) -> Judges:
        return Judges(
            storage=self.storage,
            world=self.world,
            seed=self.seed,
            batch_size=self.batch_size,
            no_cache=self.no_cache,
        )


def _training_rows(data: TaskData) -> Sequence[Sample]:
    return data.training.samples if data.training else ()
