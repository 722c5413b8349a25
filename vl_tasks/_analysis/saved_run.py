"""`load_run`: the output folder of a run, as data frames."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from vl_tasks._base.errors import UsageError, unknown_name
from vl_tasks._results.layout import to_layout
from vl_tasks._results.results import embeddings_path
from vl_tasks._results.runs import Run
from vl_tasks._run.settings import PathLike

if TYPE_CHECKING:
    from pandas import DataFrame

_SCORE_COLUMNS = ("task", "metric", "value", "stderr", "low", "high", "rows", "partial")
_SPREAD_KEYS = ("inputs", "scores", "slices", "counts", "details")


class SavedRun:
    """A run that `load_run` has opened. It can stand wherever its folder can, as in `compare`."""

    folder: Path
    results: dict[str, Any]
    """What `results.json` holds."""
    tasks: list[str]
    """The names of the tasks, which have samples. Groups have only scores."""

    def __init__(self, path: PathLike) -> None:
        self._run = Run(Path(path))
        self.folder, self.results = self._run.folder, to_layout(self._run.record)
        self.tasks = [task.name for task in self._run.record.tasks]

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<SavedRun of {self._run.label} in {self.folder}>"

    def scores(self) -> DataFrame:
        """A row for each metric of each task and group, on its natural scale, with its 95% interval."""
        import pandas

        rows = [
            (
                each.name,
                name,
                score.value,
                score.stderr,
                *(score.interval or (None, None)),
                each.rows,
                each.is_partial,
            )
            for each in self._run.record.scored.values()
            for name, score in each.metrics.items()
        ]
        return pandas.DataFrame(rows, columns=_SCORE_COLUMNS)

    def samples(self, task: str | None = None) -> DataFrame:
        """A row for each sample of a task, or of all tasks.

        The columns are `task`, `id`, `output`, `prediction`, `target` and `cluster`, and one for each key of a
        sample's `inputs`, `scores`, `slices`, `counts` and `details`, such as `inputs.image`.
        """
        import pandas

        rows = []
        for name in self.tasks if task is None else [self._known(task)]:
            line: Any
            for line in self._run.lines(name):
                row = {key: line.get(key) for key in ("id", "output", "prediction", "target", "cluster")}
                for key in _SPREAD_KEYS:
                    row |= {f"{key}.{inner}": value for inner, value in line.get(key, {}).items()}
                rows.append({"task": name, **row})
        frame = pandas.DataFrame(rows)
        counts = [column for column in frame.columns if column.startswith("counts.")]
        return frame.fillna(dict.fromkeys(counts, 0)).astype(dict.fromkeys(counts, int))

    def embeddings(self, task: str) -> DataFrame:
        """The vectors that `--save_embeddings` wrote for a task."""
        import pandas
        import pyarrow
        import pyarrow.parquet

        path = embeddings_path(self.folder, self._known(task))
        if not path.is_file():
            raise UsageError(f"{path} does not exist. Run the task with --save_embeddings.")
        # Ids stay whole numbers, although some vectors have none.
        return pyarrow.parquet.read_table(path).to_pandas(
            types_mapper={pyarrow.int64(): pandas.Int64Dtype()}.get
        )

    def _known(self, task: str) -> str:
        if task not in self.tasks:
            raise UsageError(f"{self.folder}: {unknown_name('task', task, self.tasks)}")
        return task


def load_run(path: PathLike) -> SavedRun:
    """Opens the output folder of `run` or `score`, also that of an earlier release. It needs no data or model."""
    return SavedRun(Path(path))
