"""Which tasks and groups a model can run, as far as that shows without their rows or its weights."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache

from vl_tasks._base.errors import UsageError
from vl_tasks._base.progress import log
from vl_tasks._registry import Registry
from vl_tasks._run import settings
from vl_tasks._run.matching import refusal
from vl_tasks._run.models import choose_model
from vl_tasks._spec.catalog import Catalog, Entry
from vl_tasks._spec.task import build_tasks


def suitable_entries(
    entries: Sequence[Entry],
    catalog: Catalog,
    registry: Registry,
    model: str,
    model_args: Mapping[str, object],
    cache_dir: str | None,
    trust_remote_code: bool,
) -> list[Entry]:
    """A group counts if the model can run a task of it, and all that the group does not let it skip."""
    folders = settings.open_data_folders(cache_dir, None, may_fetch=False)
    offered = {"cache_dir": folders.cache_dir, "trust_remote_code": trust_remote_code}
    chosen = choose_model(model, model_args, registry, offered)

    @cache
    def can_run(entry: Entry) -> bool:
        [task] = build_tasks([entry], registry, trust_remote_code=trust_remote_code)
        return refusal(task, chosen.model, chosen.name) is None

    suitable = []
    for entry in entries:
        try:
            selection = catalog.select([entry.name])
            runnable = {name for name, task in selection.tasks.items() if can_run(task)}
        except UsageError as error:
            log.warning("%s is left out. %s", entry.name, error)
            continue
        if runnable and runnable >= selection.required:
            suitable.append(entry)
    return suitable
