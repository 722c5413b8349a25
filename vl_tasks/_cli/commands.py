"""What each command does and prints. Each imports what it needs, so that `list` stays quick."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from vl_tasks._data.loading import load_samples
from vl_tasks._data.media import Media
from vl_tasks._data.sample import all_media
from vl_tasks._data.sources import NotAtHand, Storage
from vl_tasks._data.video import Clip
from vl_tasks._errors import UsageError
from vl_tasks._progress import in_parallel, log
from vl_tasks._registry import Registry, owner_of
from vl_tasks._report.folder import new_folder_name
from vl_tasks._report.table import print_results, print_table
from vl_tasks._run import settings
from vl_tasks._run.training import load_training_rows
from vl_tasks._spec.task import Task, build_tasks
from vl_tasks._spec.templates import template


def run(model: str, output_path: str | None = None, **arguments: Any) -> None:
    from vl_tasks._api import evaluate

    folder = output_path or new_folder_name(model)
    _show(evaluate(model, output_path=folder, **arguments), folder)


def score(predictions: str, output_path: str | None = None, **arguments: Any) -> None:
    from vl_tasks._api import score

    folder = output_path or new_folder_name(f"score_{Path(predictions).stem}")
    _show(score(predictions=predictions, output_path=folder, **arguments), folder)


def translate(**arguments: Any) -> None:
    from vl_tasks._run.translating import translate

    translate(**arguments)


def _show(document: Mapping[str, Any], folder: str | Path) -> None:
    if document:
        print_results(document)
        log.info("Results and samples are in %s", folder)


def list_installed(what: str, include_path: str | None = None) -> None:
    registry = Registry()
    if what == "tasks":
        catalog = settings.open_catalog(registry, include_path)
        catalog.warn_of_broken_files()
        entries = sorted(catalog.entries.items())
        print_table(
            ("Task", "Kind", "Description"),
            (
                (
                    name,
                    str(e.document.data.get("kind", "group")),
                    _summary(e.document.data.get("description")),
                )
                for name, e in entries
            ),
        )
    elif what == "models":
        print_table(("Plugin", "Description"), _model_rows(registry))
    elif what == "metrics":
        print_table(
            ("Kind", "Metric", "Description"),
            (
                (kind, m.example, m.description)
                for kind in registry.kinds
                for m in registry.metrics_of(kind).values()
            ),
        )
    else:
        found = registry.kinds if what == "kinds" else registry.parsers
        print_table(("Name", "Description"), ((name, _summary(each.__doc__)) for name, each in found.items()))


def _model_rows(registry: Registry) -> Iterator[tuple[str, str]]:
    for name, entry in sorted(registry.models.items()):
        try:
            yield name, _summary(entry.load().__doc__)
        except Exception as error:
            yield name, f"BROKEN in {owner_of(entry)}: {type(error).__name__}: {error}"


def _summary(text: object) -> str:
    return " ".join(str(text or "").strip().split("\n\n")[0].split())


def validate(
    tasks: str,
    include_path: str | None = None,
    data_dir: str | None = None,
    cache_dir: str | None = None,
    trust_remote_code: bool = False,
) -> None:
    """Reports on every task, not only up to the first faulty one. It fetches nothing."""
    registry, storage = Registry(), settings.open_storage(cache_dir, data_dir, may_fetch=False)
    catalog = settings.open_catalog(registry, include_path)
    entries = catalog.select(settings.as_names(tasks)).tasks
    catalog.warn_of_broken_files()
    faulty = 0
    for name, entry in entries.items():
        try:
            [task] = build_tasks([entry], registry, trust_remote_code=trust_remote_code)
            print(f"{name}: valid; {_check_rows(task, storage)}")
        except UsageError as error:
            log.error("%s", error)
            faulty += 1
    if faulty:
        raise UsageError(f"{faulty} of {len(entries)} tasks failed the check.")


def _check_rows(task: Task, storage: Storage) -> str:
    variables = {name for source in task.spec.prompt.values() for name in template(source).variables}
    try:
        data = load_samples(task, storage, variables=variables, with_targets=not task.spec.predict_only)
        if task.kind.needs_training_rows:
            load_training_rows(task, storage, None)
    except NotAtHand:
        return "its rows are not at hand and were not checked (`vl-harness data` fetches them)"
    rows = len(data.samples)
    data.fetch_media(data.samples, skip_missing=True)
    return f"{rows} rows, {len(data.samples)} with their images at hand"


def data(
    tasks: str,
    limit: str | None = None,
    include_path: str | None = None,
    data_dir: str | None = None,
    cache_dir: str | None = None,
    trust_remote_code: bool = False,
) -> None:
    storage, count = settings.open_storage(cache_dir, data_dir, may_fetch=True), settings.as_limit(limit)
    names = settings.as_names(tasks)
    for task in settings.choose_tasks(Registry(), names, include_path, trust_remote_code=trust_remote_code)[
        1
    ]:
        loaded = load_samples(
            task, storage, enough=settings.rows_needed(count), with_targets=not task.spec.predict_only
        )
        loaded.limit_to(count)
        loaded.fetch_media(loaded.samples, skip_missing=False)
        if task.kind.needs_training_rows:
            training = load_training_rows(task, storage, count)
            training.fetch_media(training.samples, skip_missing=False)
        images = all_media(loaded.samples)
        in_parallel(_decode, images, f"{task.name}: checking media")
        print(f"{task.name}: {len(loaded.samples)} rows and {len(images)} media files are ready")


def _decode(media: Media) -> None:
    (Clip(media, frames=1) if media.is_video else media).load()


COMMANDS: dict[str, Callable[..., None]] = {
    "run": run,
    "score": score,
    "translate": translate,
    "list": list_installed,
    "validate": validate,
    "data": data,
}
