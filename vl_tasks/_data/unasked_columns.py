"""The columns that only a model needs, which rows may lack when saved answers are scored."""

from __future__ import annotations

from collections.abc import Mapping

from vl_tasks._base.errors import UsageError
from vl_tasks._spec.task import Task


def columns_for_model_only(task: Task) -> set[str]:
    """Those that the kind marks so, and the media behind a generated text if nothing else looks at them."""
    kind = task.kind
    is_judged = any(each.metric.needs_judge for each in task.metrics)
    shows_media_only = "generate" in kind.protocols and not (kind.needs_image_size or is_judged)
    return {
        name
        for name, column in task.columns.items()
        if not column.is_target
        and (column.for_prompt_only or (shows_media_only and (column.is_image or column.is_video)))
    }


class IncompleteValues(dict[str, object]):
    """The values of a row that lacks such columns. Whatever asks for one after all gets a clear error."""

    def __init__(self, values: Mapping[str, object], lacking: Mapping[str, object], where: str) -> None:
        """`lacking` has what each absent column would be read from."""
        super().__init__(values)
        self._lacking, self._where = lacking, where

    def __missing__(self, name: str) -> object:
        if name not in self._lacking:
            raise KeyError(name)
        raise UsageError(
            f"{self._where}: scoring needs the column {self._lacking[name]!r}, which the row lacks. "
            f"Add it, or map another with `columns: {{{name}: NAME}}`."
        )
