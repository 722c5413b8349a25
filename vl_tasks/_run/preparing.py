"""Reads the rows of a run's tasks and brings their media at hand, before any weights load."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from vl_tasks._base.errors import HarnessError, UsageError
from vl_tasks._base.progress import log
from vl_tasks._base.templates import template
from vl_tasks._data.dark_images import warn_of_dark_images
from vl_tasks._data.fetching import MediaNotFetched
from vl_tasks._data.http import DownloadError
from vl_tasks._data.loading import TaskData, load_samples
from vl_tasks._data.sources import DataFolders, NotDownloaded
from vl_tasks._engine.processes import Processes
from vl_tasks._interfaces.model import Model
from vl_tasks._interfaces.rows import Answer
from vl_tasks._run.kept_data import KeptData, rows_key
from vl_tasks._run.lines import target_of
from vl_tasks._run.looks import Looks
from vl_tasks._run.matching import prompt_source, protocol_for
from vl_tasks._run.other_rows import load_examples, without_advice_to_skip
from vl_tasks._run.parsing import stated_size
from vl_tasks._run.sampling import NotSampled
from vl_tasks._run.settings import rows_needed
from vl_tasks._run.training import (
    fetch_training_media,
    load_training_rows,
    prepare_training_rows,
    tuning_fingerprint_of,
)
from vl_tasks._spec.task import Task
from vl_tasks._types.sample import Sample


@dataclass(kw_only=True)
class Preparation:
    """Loads the data of tasks for one model."""

    model: Model
    data_folders: DataFolders
    limit: float | None
    skip_missing: bool
    seed: int = 0
    skip_unreadable: bool = False
    predict_only: bool = False
    in_chunks: bool = False
    """Whether the rows of a long task may be kept on disk."""
    looks: Looks | None = None
    """Draws the rows, if the run is sampled."""
    kept: KeptData | None = None
    """What earlier models with the same flags have prepared. Without it, a task's data is freed once it is scored."""

    unfetched: dict[str, HarnessError] = field(default_factory=dict)
    """The tasks that are not whole, since a host did not give all their files."""

    def scores(self, task: Task) -> bool:
        return not (self.predict_only or task.spec.predict_only)

    def load(self, tasks: Sequence[Task], left_out: dict[str, str]) -> dict[str, TaskData]:
        """The data of every task, or else an error. Passes over the tasks in `left_out`, and adds to it."""
        loaded = self._load_available(tasks, left_out)
        self.raise_if_unfetched()
        return _unless_empty(loaded, left_out)

    def load_ahead(self, tasks: Sequence[Task]) -> None:
        """Fills `kept`. A task that may be left out is, but any other fault is raised."""
        self._load_available(tasks, {})
        self.raise_if_unfetched()

    def load_whole_tasks(
        self, tasks: Sequence[Task], left_out: dict[str, str], processes: Processes
    ) -> dict[str, TaskData]:
        """The data of the tasks that every process has whole. Call `raise_if_unfetched` once those are saved."""
        with processes.one_per_machine_first():
            loaded = self._load_available(tasks, left_out)
        self._drop_unfetched(loaded, left_out, processes)
        if not loaded:
            self.raise_if_unfetched()
        for name, error in self.unfetched.items():
            log.warning("%s is not run: %s", name, error)
        return _unless_empty(loaded, left_out)

    def load_larger_samples(
        self, tasks: Sequence[Task], left_out: dict[str, str], processes: Processes
    ) -> dict[str, TaskData]:
        """As `load_whole_tasks`, for the next look at tasks whose samples have grown."""
        assert self.looks is not None
        loaded = {task.name: self.looks.samples[task.name].data() for task in tasks}
        with processes.one_per_machine_first():
            self._for_each(self._load_media, tasks, loaded, left_out)
        self._drop_unfetched(loaded, left_out, processes)
        return loaded

    def _drop_unfetched(
        self, loaded: dict[str, TaskData], left_out: dict[str, str], processes: Processes
    ) -> None:
        for unfetched in reversed(processes.gather(dict(self.unfetched))):
            self.unfetched |= unfetched
        for name, error in self.unfetched.items():
            loaded.pop(name, None)
            left_out[name] = str(error)

    def raise_if_unfetched(self) -> None:
        _raise_for(self.unfetched)

    def _load_available(self, tasks: Sequence[Task], left_out: dict[str, str]) -> dict[str, TaskData]:
        """All annotations before any image, so that a mistake in the last task costs no long download."""
        loaded: dict[str, TaskData] = {}
        for step in (self._load_rows, self._load_media):
            self._for_each(step, tasks, loaded, left_out)
        return loaded

    def _for_each(
        self,
        step: Callable[[Task, dict[str, TaskData]], None],
        tasks: Sequence[Task],
        loaded: dict[str, TaskData],
        left_out: dict[str, str],
    ) -> None:
        for task in (task for task in tasks if task.name not in left_out):
            try:
                step(task, loaded)
            except (NotDownloaded, DownloadError, NotSampled) as error:
                if self.skip_missing or isinstance(error, NotSampled):
                    log.warning("%s is left out: %s", task.name, error)
                elif isinstance(error, DownloadError):
                    self.unfetched[task.name] = error
                else:
                    raise
                left_out[task.name] = str(error)
                loaded.pop(task.name, None)

    def _once(self, key: Hashable, prepare: Callable[[], TaskData]) -> TaskData:
        return self.kept.get(key, prepare) if self.kept else prepare()

    def _variables(self, task: Task) -> frozenset[str]:
        prompt = prompt_source(task, self.model)
        return template(prompt).variables if prompt else frozenset()

    def _load_rows(self, task: Task, loaded: dict[str, TaskData]) -> None:
        data = self._once(rows_key(task, self._variables(task)), lambda: self._read_rows(task))
        loaded[task.name] = self.looks.draw(task, data, is_scored=self.scores(task)) if self.looks else data

    def _read_rows(self, task: Task) -> TaskData:
        variables = self._variables(task)
        is_judged = any(each.metric.needs_judge for each in task.metrics)
        data = load_samples(
            task,
            self.data_folders,
            enough=None if self.skip_missing else rows_needed(self.limit),
            with_targets=self.scores(task),
            variables=variables,
            in_chunks=self.in_chunks and task.kind.rows_are_independent and not is_judged,
            whole_groups=True,
        )
        data.examples = load_examples(task, self.data_folders, variables)
        if task.kind.needs_training_rows:
            data.training = load_training_rows(
                task, self.data_folders, None if self.skip_missing else self.limit
            )
        return data

    def _load_media(self, task: Task, loaded: dict[str, TaskData]) -> None:
        data, uses_images = loaded[task.name], self.model.uses_images and task.kind.uses_images
        # The seed is the same for every model, so the number of rows tells the samples of a task apart.
        key = (rows_key(task, self._variables(task)), len(data.samples), uses_images)
        loaded[task.name] = data = self._once(key, lambda: self._with_media(task, data, uses_images))
        if data.training and protocol_for(task, self.model) == "trainable":
            tuning_fingerprint_of(task, data)

    def _with_media(self, task: Task, data: TaskData, uses_images: bool) -> TaskData:
        if uses_images and self.skip_missing:
            data.fetch_media(data.samples, skip_missing=True)
            if not data.samples:
                raise NotDownloaded("none of its images or videos is at hand.")
        data.limit_to(self.limit)
        try:
            if uses_images or task.kind.needs_image_size:
                data.fetch_media(data.samples, skip_missing=False, skip_unreadable=self.skip_unreadable)
        except DownloadError:
            fetch_training_media(task, data, self.limit, self.seed)
            raise
        if self.skip_unreadable and (uses_images or task.kind.needs_image_size):
            data.drop_unreadable(task.name)
        if uses_images:
            warn_of_dark_images(task.kind.columns, data.samples)
        if data.examples:
            with without_advice_to_skip():
                data.examples.fetch_media(data.examples.samples, skip_missing=False)
        if data.training:
            prepare_training_rows(task, data, self.limit, self.seed, self.skip_missing, self.skip_unreadable)
        for sample in data.samples if task.kind.needs_image_size else ():
            check_against_image(task, sample, with_target=self.scores(task))
        return data


def check_against_image(task: Task, sample: Sample, *, with_target: bool) -> None:
    """Checks the size that a row states, and its annotation, against its image."""
    size = list(sample[task.kind.image_column].size)
    if (stated := stated_size(task, sample)) and stated != size:
        raise UsageError(
            f"{sample.where}: the row gives the size {stated}, but {sample[task.kind.image_column].path} is "
            f"{size} when upright, so the annotation would not fit it."
        )
    if with_target:
        target_of(task, sample, Answer(None, {"image_size": size}))


def fetch_all(
    tasks: Sequence[Task], data_folders: DataFolders, limit: float | None
) -> Iterator[tuple[Task, TaskData]]:
    """Each task that could be fetched whole. At the end, raises for the others."""
    unfetched: dict[str, HarnessError] = {}
    for task in tasks:
        try:
            data = load_samples(
                task,
                data_folders,
                enough=rows_needed(limit),
                with_targets=not task.spec.predict_only,
                whole_groups=True,
            )
            data.limit_to(limit)
            parts = (
                [data, load_training_rows(task, data_folders, limit)]
                if task.kind.needs_training_rows
                else [data]
            )
            parts += filter(None, [load_examples(task, data_folders, ())])
        except DownloadError as error:
            unfetched[task.name] = error
            continue
        for part in parts:
            try:
                part.fetch_media(part.samples, skip_missing=False)
            except DownloadError as error:
                unfetched.setdefault(task.name, error)
        if task.name not in unfetched:
            yield task, data
    _raise_for(unfetched)


def _raise_for(unfetched: Mapping[str, HarnessError]) -> None:
    if not unfetched:
        return
    errors = list(unfetched.values())
    lines = [f"The data of {len(errors)} {'task' if len(errors) == 1 else 'tasks'} could not all be fetched."]
    lines += [f"{name}: {error}" for name, error in unfetched.items()]
    lines.append("What was fetched is kept, and the same command asks only for the rest.")
    if not all(isinstance(error, MediaNotFetched) for error in errors):
        lines[-1] += " To go on without what is missing, pass --skip_missing."
    is_final = all(isinstance(error, UsageError) for error in errors)
    raise (UsageError if is_final else DownloadError)("\n".join(lines)) from errors[0]


def _unless_empty(loaded: dict[str, TaskData], left_out: Mapping[str, str]) -> dict[str, TaskData]:
    if not loaded:
        name, reason = next(iter(left_out.items()))
        raise UsageError(f"No task can be run. {name}: {reason}")
    return loaded
