"""`evaluate:NAME_OR_PATH`: any metric of the `evaluate` library, which is imported only then."""

from __future__ import annotations

import numbers
import uuid
from collections.abc import Mapping, Sequence
from contextlib import chdir
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from vl_harness_builtin.kinds.common.ranges import UNBOUNDED
from vl_tasks.errors import UsageError, did_you_mean
from vl_tasks.metric import Metric

if TYPE_CHECKING:
    from evaluate import EvaluationModule


class Module:
    """A metric of the library, written as `NAME`, or as `NAME#KEY` to pick one of several results."""

    def __init__(self, text: str, folder: Path, trust_remote_code: bool) -> None:
        self.name, _, self.key = text.partition("#")
        if not self.name:
            raise ValueError("write evaluate:NAME_OR_PATH.")
        is_official = self.name.isidentifier() and not (folder / self.name).exists()
        if not (is_official or trust_remote_code):
            raise ValueError(
                "it is a script, and a task file runs no code unless you pass --trust_remote_code."
            )
        self.source = str(folder / self.name) if (folder / self.name).exists() else self.name
        self._scratch = TemporaryDirectory()

    @cached_property
    def loaded(self) -> EvaluationModule:
        """The library's own object."""
        import evaluate

        evaluate.config.HF_UPDATE_DOWNLOAD_COUNTS = False
        try:
            # From an empty folder, since the library would prefer a script of that name in the current one.
            with chdir(self._scratch.name):
                return evaluate.load(
                    self.source,
                    keep_in_memory=True,
                    experiment_id=uuid.uuid4().hex,
                    cache_dir=self._scratch.name,
                )
        except Exception as error:  # it runs a script, which can raise anything
            raise UsageError(
                f"the evaluate library cannot load it: {type(error).__name__}: {error}"
            ) from error

    def load(self) -> None:
        """Loads it now, so that a failure comes before inference."""
        self.takes_reference_lists()

    def takes_reference_lists(self) -> bool:
        """Whether a row may have several references."""
        features = self.loaded.features
        choices = features if isinstance(features, list) else [features]
        return any(hasattr(each["references"], "feature") for each in choices)


def compute(
    predictions: Sequence[str | None],
    targets: Sequence[Sequence[str] | Mapping[str, Sequence[str]]],
    module: Module,
) -> float:
    """The library's figure for all rows."""
    references: Sequence[Sequence[str]] = [
        target["answers"] if isinstance(target, Mapping) else target for target in targets
    ]
    if not module.takes_reference_lists():
        if any(len(each) != 1 for each in references):
            raise ValueError("it takes one reference for each row, and a row has several")
        references = [each[0] for each in references]
    result = module.loaded.compute(predictions=[each or "" for each in predictions], references=references)
    values = {key: value for key, value in result.items() if isinstance(value, numbers.Real)}
    key = module.key or (next(iter(values)) if len(values) == 1 else module.loaded.name)
    if key not in values:
        raise ValueError(
            f"pick one of its results, as in evaluate:{module.name}#KEY.{did_you_mean(key, values)}"
        )
    return float(values[key])


METRICS = [
    Metric(
        name="evaluate:",
        kinds=[kind],
        prediction_type=prediction_type,
        compute=compute,
        value_range=UNBOUNDED,
        argument=Module,
        check=lambda module: module.load(),
        description="the metric NAME_OR_PATH[#KEY] of the evaluate library, on its own scale",
    )
    for kind, prediction_type in (("captioning", "caption"), ("vqa", "answer"))
]
