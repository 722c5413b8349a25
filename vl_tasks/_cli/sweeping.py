"""The command `sweep`."""

from collections.abc import Sequence
from typing import Any

from vl_tasks._base.errors import HarnessError, count_of
from vl_tasks._cli.analysis import report
from vl_tasks._run import sweeping
from vl_tasks._run.config import RunConfig
from vl_tasks._run.sweep_models import swept_models

_DEFAULT_FOLDER = "results/sweep"


def sweep(model: Sequence[str], output_path: str | None = None, **flags: Any) -> None:
    """Runs each model, and prints one table. Any failures are reported after it."""
    models = swept_models(model)
    config = RunConfig.of(models[0].name, output_path=output_path or _DEFAULT_FOLDER, **flags)
    assert config.output_path is not None
    if (outcomes := sweeping.sweep(config, models)) is None:
        return
    finished = [str(config.output_path / each.folder) for each in outcomes if each.error is None]
    try:
        if finished and not config.predict_only:
            report(runs=finished, output_path=str(config.output_path))
    finally:  # a failed model matters more than a table that cannot be made
        _raise_for_failures(outcomes)


def _raise_for_failures(outcomes: Sequence[sweeping.Outcome]) -> None:
    models_by_error: dict[str, list[str]] = {}
    for each in outcomes:
        if each.error is not None:
            models_by_error.setdefault(each.error, []).append(each.model)
    if count := sum(map(len, models_by_error.values())):
        lines = [f"{count} of {count_of(len(outcomes), 'model')} failed."]
        lines += [f"{', '.join(models)}: {error}" for error, models in models_by_error.items()]
        lines.append("Once that is put right, the same command goes on from what is in the cache.")
        raise HarnessError("\n".join(lines))
