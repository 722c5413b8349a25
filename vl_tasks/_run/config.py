"""All that a user has chosen for one run, checked and in one form."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from vl_tasks._base.errors import UsageError
from vl_tasks._base.secrets import for_the_record
from vl_tasks._data.data_folders import DataFolders
from vl_tasks._run import settings
from vl_tasks._run.settings import Arguments, Names, PathLike
from vl_tasks._run.tracking import TrackerChoice, as_trackers
from vl_tasks._types.json import Json

_NOT_RECORDED = ("output_path", "cache_dir", "plugins", "tracker", "save_embeddings")


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    """The flags of `vl-harness run`, which are the arguments of `evaluate`."""

    model: object
    model_args: Mapping[str, object]
    tasks: Sequence[str]
    gen_kwargs: Mapping[str, Json]
    task_args: Mapping[str, Json]
    """With what `--system_instruction` and `--num_fewshot` stand for."""
    grader: object
    grader_args: Mapping[str, object]
    batch_size: int | None
    """`None` is automatic."""
    device: str | None
    limit: float | None
    sample: int | None = None
    precision: float | None = None
    seed: int
    include_path: Sequence[str]
    data_dir: Path | None
    no_cache: bool = False
    skip_missing: bool = False
    skip_unreadable: bool = False
    count_failures: bool = False
    blind: bool = False
    predict_only: bool = False
    save_embeddings: bool = False
    trust_remote_code: bool = False
    num_processes: int
    output_path: Path | None
    cache_dir: Path
    plugins: Sequence[object]
    step: int | None
    tracker: Mapping[str, Mapping[str, object]]
    """The options of each, with what `--wandb_args` stands for."""

    def __post_init__(self) -> None:
        settings.at_most_one(limit=self.limit, sample=self.sample, precision=self.precision)
        settings.at_most_one(precision=self.precision, predict_only=self.predict_only)
        # The images that happen to be at hand are no random sample, so no interval would say when to stop.
        settings.at_most_one(precision=self.precision, skip_missing=self.skip_missing)

    @classmethod
    def of(
        cls,
        model: object,
        tasks: Names,
        *,
        model_args: Arguments = None,
        gen_kwargs: Arguments = None,
        task_args: Arguments = None,
        system_instruction: str | None = None,
        num_fewshot: int | str | None = None,
        grader: object = None,
        grader_args: Arguments = None,
        batch_size: int | str = "auto",
        device: str | None = None,
        num_processes: int | str = 1,
        limit: float | str | None = None,
        sample: int | str | None = None,
        precision: float | str | None = None,
        seed: int | str = 0,
        output_path: PathLike | None = None,
        include_path: Names | None = None,
        data_dir: PathLike | None = None,
        cache_dir: PathLike | None = None,
        plugins: Iterable[object] = (),
        step: int | str | None = None,
        tracker: TrackerChoice = None,
        wandb_args: Arguments = None,
        **switches: bool,
    ) -> RunConfig:
        """From values as a user gives them, as text or from Python."""
        if switches.get("save_embeddings") and not output_path:
            raise UsageError("save_embeddings writes files, so it needs an output_path.")
        folders = settings.open_data_folders(cache_dir, data_dir, may_fetch=True)
        return cls(
            model=model,
            model_args=settings.as_arguments(model_args, "--model_args"),
            tasks=settings.as_names(tasks),
            gen_kwargs=settings.as_arguments(gen_kwargs, "--gen_kwargs"),
            task_args=_task_args(task_args, system_instruction, num_fewshot),
            grader=grader,
            grader_args=settings.as_arguments(grader_args, "--grader_args"),
            batch_size=settings.as_batch_size(batch_size),
            device=device,
            limit=settings.as_limit(limit),
            sample=settings.as_sample(sample),
            precision=settings.as_precision(precision),
            seed=settings.as_seed(seed),
            include_path=settings.as_names(include_path),
            data_dir=folders.data_dir,
            num_processes=settings.as_count(num_processes, "--num_processes"),
            output_path=Path(output_path).expanduser() if output_path else None,
            cache_dir=folders.cache_dir,
            plugins=list(plugins),
            step=settings.as_step(step),
            tracker=as_trackers(tracker, wandb_args),
            **switches,
        )

    def data_folders(self) -> DataFolders:
        return DataFolders(self.cache_dir, self.data_dir, may_fetch=not self.skip_missing)

    def as_arguments(self) -> dict[str, object]:
        """The keywords from which `of` makes it again."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return values | {"batch_size": self.batch_size or "auto"}

    def recorded(self, device: str, process_count: int) -> dict[str, Json]:
        """As `results.json` has it: without secrets, and with the device and processes that the run got."""
        values = {name: value for name, value in self.as_arguments().items() if name not in _NOT_RECORDED}
        values |= {
            "model_args": for_the_record(self.model_args),
            "grader_args": for_the_record(self.grader_args),
            "device": device,
            "num_processes": process_count,
        }
        if self.step is None:
            del values["step"]
        return for_the_record(values)


def option_names() -> list[str]:
    """The keywords of `RunConfig.of`, beside the model and the tasks."""
    names = {*inspect.signature(RunConfig.of).parameters, *(field.name for field in fields(RunConfig))}
    return sorted(names - {"model", "tasks", "switches"})


def _task_args(
    given: Arguments, system_instruction: str | None, num_fewshot: int | str | None
) -> dict[str, Json]:
    arguments = settings.as_arguments(given, "--task_args")
    if num_fewshot is not None and not str(num_fewshot).isdecimal():
        raise UsageError(f"--num_fewshot: expected a whole number from 0 up, not '{num_fewshot}'.")
    count = None if num_fewshot is None else int(num_fewshot)
    for flag, key, value in (
        ("--system_instruction", "system", system_instruction),
        ("--num_fewshot", "fewshot.n", count),
    ):
        if value is not None and arguments.setdefault(key, value) != value:
            raise UsageError(f"{flag} and --task_args both set '{key}'. Leave one out.")
    return arguments
