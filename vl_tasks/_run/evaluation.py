"""One run of a model over tasks. Everything that can be checked is checked before weights load."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from vl_tasks._data.loading import TaskData, load_samples
from vl_tasks._data.media import Media
from vl_tasks._data.sample import Sample
from vl_tasks._data.sources import NotAtHand, Storage
from vl_tasks._engine.adapters import serving_protocol
from vl_tasks._engine.engine import Engine
from vl_tasks._engine.store import Store
from vl_tasks._engine.world import World
from vl_tasks._errors import UsageError
from vl_tasks._kinds.base import Asking
from vl_tasks._progress import log
from vl_tasks._report.results import Results
from vl_tasks._run.models import ChosenModel
from vl_tasks._run.scoring import metric_names, score_task, stated_size
from vl_tasks._run.settings import rows_needed
from vl_tasks._spec.catalog import Selection
from vl_tasks._spec.task import Task
from vl_tasks._spec.templates import Template, template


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
        by_name = {task.name: task for task in tasks}
        jobs = {
            name: by_name[name].kind.infer(data.samples, self._asking(by_name[name]))
            for name, data in loaded.items()
        }
        for name, answers, usage in Engine(model, self._store(), self.world, self.batch_size).run(jobs):
            if self.world.rank != 0:
                continue
            task = by_name[name]
            for answer in answers if task.kind.parses_text else ():
                answer.details.setdefault("parser", model.dialect)
            result = score_task(task, loaded.pop(name), answers, self.seed, predict_only=self.predict_only)
            results.add(result, computed=usage.computed, reused=usage.reused)
            log.info("%s: done (%d requests computed, %d reused)", name, usage.computed, usage.reused)

    def _can_do(self, task: Task, selection: Selection, results: Results) -> bool:
        model = self.chosen.model
        if serving_protocol(model, task.kind.protocol):
            metric_names(task, model.gives_match_probability)
            return True
        reason = (
            f"a {task.spec.kind} task needs a model that can {task.kind.protocol}, "
            f"and {self.chosen.name} can only {' and '.join(sorted(model.protocols))}."
        )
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
        prompt = self._template(task)
        loaded[task.name] = load_samples(
            task,
            self.storage,
            enough=None if self.skip_missing else rows_needed(self.limit),
            with_targets=not self.predict_only,
            variables=prompt.variables if prompt else (),
        )

    def _load_media(self, task: Task, loaded: dict[str, TaskData]) -> None:
        data, uses_images = loaded[task.name], self.chosen.model.uses_images
        if uses_images and self.skip_missing:
            data.fetch_media(data.samples, skip_missing=True)
            if not data.samples:
                raise NotAtHand("none of its images is at hand.")
        data.limit_to(self.limit)
        if uses_images or task.kind.needs_image_size:
            data.fetch_media(data.samples, skip_missing=False)
        for sample in data.samples if task.kind.needs_image_size else ():
            if (stated := stated_size(sample)) and stated != list(sample["image"].size):
                raise UsageError(
                    f"{sample.where}: the row gives the size {stated}, but {sample['image'].path} is "
                    f"{list(sample['image'].size)} when upright, so the annotation would not fit it."
                )

    def _template(self, task: Task) -> Template | None:
        model, prompts = self.chosen.model, task.spec.prompt
        if serving_protocol(model, task.kind.protocol) != task.kind.protocol:
            return None
        choices = prompts.get(model.dialect), prompts.get("default"), model.prompts.get(task.spec.kind)
        source = next((choice for choice in choices if choice is not None), task.kind.default_prompt)
        return None if source is None else template(source)

    def _asking(self, task: Task) -> Asking:
        return Asking(
            prompt=partial(_render, task, self._template(task)),
            generation=task.spec.generation.settings(self.seed),
            until=task.spec.generation.until or (),
        )

    def _store(self) -> Store:
        if self.no_cache or self.chosen.fingerprint is None:
            if not self.no_cache:
                log.info("%s has no fingerprint, so its outputs are not cached.", self.chosen.name)
            return Store(None, {})
        return Store.open(self.storage.cache_dir, self.chosen.fingerprint, self.chosen.identity)


def _render(task: Task, prompt: Template | None, sample: Sample) -> str | None:
    if prompt is None:
        return None
    values: Mapping[str, Any] = {
        name: value.name if isinstance(value, Media) else value
        for name, value in sample.values.items()
        if name in prompt.variables and not (name in task.kind.columns and task.kind.columns[name].is_target)
    }
    try:
        return prompt.render(values)
    except ValueError as error:
        raise task.document.error(("prompt",), f"{sample.where}: {error}.") from error
