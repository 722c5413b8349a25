"""The record of a run: its model and settings, and the scores of each task and group.

`layout.py` turns it into `results.json` and back. All other code works on these classes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from vl_tasks._interfaces.metric import Range
from vl_tasks._types.json import Json

Interval = tuple[float, float]


@dataclass(frozen=True)
class PublishedFigure:
    """What a paper reports for this checkpoint, on all rows and by the same protocol."""

    value: float
    """On the metric's natural scale."""
    source: str
    """Where it was published."""


@dataclass(frozen=True, kw_only=True)
class MetricRecord:
    """One metric's score on one task or group."""

    value: float | None
    """On its natural scale, or `None` if it is undefined on these rows."""
    stderr: float | None
    """Its standard error, if it has one."""
    interval: Interval | None
    """Its 95% interval, if it has one."""
    higher_is_better: bool
    """False for an error rate or a rank."""
    table_scale: float
    """What tables multiply it by."""
    value_range: Range | None = None
    """The lowest and highest possible value, if the metric declares them. A group states none."""
    chance: float | None = None
    """What random answers score, if that is known."""
    published: PublishedFigure | None = None
    """A paper's figure to hold it against."""

    def on_slice(self, value: float | None, stderr: float | None, interval: Interval | None) -> MetricRecord:
        """The same metric with a slice's score. The chance level and the published figure are not a slice's."""
        return replace(self, value=value, stderr=stderr, interval=interval, chance=None, published=None)


@dataclass(frozen=True)
class Sampling:
    """How a task's rows were drawn at random."""

    seed: int
    size: int
    """`--sample` with this size and seed gives the same rows."""
    drawn_from: int
    """How many rows there were to draw from."""
    precision: float | None = None
    """The `--precision` that decided the size, if one did."""
    metrics_left_out: Sequence[str] = ()
    """The task's metrics that a sample could bias."""


SliceKey = tuple[str, str]
"""A column of `group_by`, and one of its values."""


@dataclass(frozen=True)
class SliceRecord:
    """The scores of the rows that have one value in a column of `group_by`."""

    rows: int
    """How many rows it has."""
    metrics: Mapping[str, MetricRecord]
    """Each metric of its task or group, with no chance level or published figure."""

    @property
    def headline(self) -> str | None:
        """The name of the first metric that is defined on it."""
        return next((name for name, metric in self.metrics.items() if metric.value is not None), None)


@dataclass(frozen=True, kw_only=True)
class ScoredRecord:
    """What the record of a task and that of a group have in common."""

    name: str
    """As `--tasks` names it."""
    config: Mapping[str, Json]
    """The keys of its YAML file, after any overrides."""
    metrics: Mapping[str, MetricRecord]
    """Its scores, by the metric's name. The first is the headline."""
    rows: int
    """How many rows were scored."""
    original_rows: int | None
    """How many rows the data has, if that is known."""
    is_partial: bool
    """Whether rows, training rows, or members of a mean are missing."""
    translated_into: Sequence[str] = ()
    """The languages of its machine translations."""
    blind_twin_of: str | None = None
    """The task or group that it repeats with blank images."""
    slices: Mapping[str, Mapping[str, SliceRecord]] | None = None
    """By column and by value. `None` for a task without `group_by`, and for a group that has none."""

    def slice(self, key: SliceKey) -> SliceRecord | None:
        column, value = key
        return (self.slices or {}).get(column, {}).get(value)

    @property
    def headline(self) -> str | None:
        """The name of its first metric."""
        return next(iter(self.metrics), None)


@dataclass(frozen=True, kw_only=True)
class TaskRecord(ScoredRecord):
    """A scored task, with what identifies its data and its protocol."""

    version: int | str
    """The version in its task file."""
    example_count: int
    """How many few-shot examples came before each question."""
    rows_hash: str
    """A hash of the ids, inputs and targets. Images count by name."""
    media_hash: str | None
    """A hash of the contents of the images and videos that the model got, if it got any."""
    column_hashes: Mapping[str, str] | None
    """A hash of each further column that the answers rest on. `None` in a run of the first release."""
    counts: Mapping[str, int]
    """How often each event happened, such as a tie or an unparsed answer."""
    facts: Mapping[str, Json]
    """What the run settled, such as a probe's regularisation or the ids of the examples."""
    computed_requests: int
    """How many requests the model answered."""
    reused_requests: int
    """How many were answered from the cache, or by an equal request."""
    source: str
    """The file or dataset that was read."""
    commits: Mapping[str, Sequence[str]]
    """The commits of each Hub repository that the data came from."""
    sampling: Sampling | None = None
    """`None` unless its rows are a random sample."""

    @property
    def description(self) -> str:
        return as_text(self.config.get("description")) or ""

    @property
    def system(self) -> str | None:
        """The text of its system turn."""
        return as_text(self.config.get("system"))

    @property
    def reply_start(self) -> str | None:
        """The begun reply that the model continued."""
        return as_text(self.config.get("reply_start"))

    @property
    def example_ids(self) -> Sequence[Json]:
        """The ids of its few-shot examples. The output of `score` has none."""
        return as_list(self.facts.get("examples"))

    @property
    def examples_hash(self) -> str | None:
        """A hash of its few-shot examples. The output of `score` has none."""
        return as_text(self.facts.get("examples_hash"))

    def prompt(self, dialect: str) -> str | None:
        """The task file's template for models of this dialect, if it has one."""
        prompts = as_mapping(self.config.get("prompt"))
        return as_text(prompts.get(dialect, prompts.get("default")))


@dataclass(frozen=True, kw_only=True)
class GroupRecord(ScoredRecord):
    """A group, whose metrics are means over its members."""

    members: Sequence[str]
    """The names of those of its tasks and groups that were scored."""

    @property
    def aggregate(self) -> str:
        """How the members combine: `mean`, `weighted_mean` or `none`."""
        return as_text(self.config.get("aggregate")) or "none"


@dataclass(frozen=True)
class ModelRecord:
    """The model of a run. For `score` it is the file or folder of predictions."""

    name: str
    """As the user named it."""
    fingerprint: str | None
    """A hash of all that decides its outputs, or `None` if it cannot say what it is."""
    details: Mapping[str, Json] = field(default_factory=dict)
    """Its dialect and what went into the fingerprint: the plugin, its version and the settings."""

    @property
    def dialect(self) -> str | None:
        return as_text(self.details.get("dialect"))

    @property
    def checkpoint(self) -> str | None:
        """The name under which papers report it."""
        return as_text(as_mapping(self.details.get("settings")).get("checkpoint"))


@dataclass(frozen=True)
class OtherRelease:
    """How a file of another release differs from what this one writes. Only `layout.py` looks inside."""

    added: Mapping[str, Json] = field(default_factory=dict)
    """The keys that this release does not know, nested as in the file."""
    lacking: Collection[tuple[str, str]] = ()
    """The section and the name of each entry that the file did not have yet."""

    def without(self, names: Collection[str]) -> OtherRelease:
        """Without what it says of these tasks and groups."""
        added = dict(self.added)
        for key, value in self.added.items():
            if isinstance(value, Mapping):
                added[key] = {name: each for name, each in value.items() if name not in names}
        return OtherRelease(added, [(section, name) for section, name in self.lacking if name not in names])


@dataclass(kw_only=True)
class RunRecord:
    """A run, or all runs of one model into one folder. Model, config, environment and dates are the latest's."""

    model: ModelRecord
    """What was evaluated."""
    config: Mapping[str, Json]
    """The flags of the run, without secrets."""
    environment: Mapping[str, str]
    """The versions of Python and the main libraries."""
    date: float
    """When it started, in seconds since 1970."""
    model_loaded_date: float | None = None
    """When the weights were ready, if any were loaded."""
    seconds: float | None = None
    """How long it had taken when it was last saved."""
    is_complete: bool = False
    """False until the last task is scored, and if a task could not be finished."""
    scored: dict[str, TaskRecord | GroupRecord] = field(default_factory=dict)
    """Each task and group by name, in the order of scoring. A group comes after its members."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason for each task that was not run."""
    other_release: OtherRelease = field(default_factory=OtherRelease)
    """What has to be written back as it was found."""

    @property
    def seed(self) -> int:
        seed = self.config.get("seed")
        return seed if isinstance(seed, int) else 0

    @property
    def tasks(self) -> list[TaskRecord]:
        return [each for each in self.scored.values() if isinstance(each, TaskRecord)]

    @property
    def groups(self) -> list[GroupRecord]:
        return [each for each in self.scored.values() if isinstance(each, GroupRecord)]

    def task(self, name: str) -> TaskRecord:
        """The record of a name that is known to be a task's."""
        found = self.scored[name]
        assert isinstance(found, TaskRecord), f"{name} is a group"
        return found

    def value(self, name: str, metric: str) -> float | None:
        """A score, or `None` if it is undefined or the run does not have it."""
        if name in self.scored and metric in self.scored[name].metrics:
            return self.scored[name].metrics[metric].value
        return None

    def task_shares(self, scored: ScoredRecord, within: SliceKey | None = None) -> dict[str, float]:
        """The share of each task in a group's mean, or in one slice of it, through any groups inside it.

        A task is all of itself.
        """
        if not isinstance(scored, GroupRecord):
            return {scored.name: 1.0}
        weights = self.weights(scored, within)
        shares: dict[str, float] = defaultdict(float)
        for member, weight in zip(scored.members, weights, strict=True):
            if not weight:
                continue
            for task, share in self.task_shares(self.scored[member], within).items():
                shares[task] += share * weight / sum(weights)
        return shares

    def is_sampled(self, scored: ScoredRecord) -> bool:
        """Whether the rows of the task, or of any task in the group, are a random sample."""
        if isinstance(scored, GroupRecord):
            return any(self.is_sampled(self.scored[member]) for member in scored.members)
        return isinstance(scored, TaskRecord) and scored.sampling is not None

    def is_partial_apart_from_sampling(self, scored: ScoredRecord) -> bool:
        """Whether it lacks more than the rows that a sample did not draw."""
        if isinstance(scored, GroupRecord) and self.is_sampled(scored):
            members = (self.scored[member] for member in scored.members)
            return scored.original_rows is None or any(map(self.is_partial_apart_from_sampling, members))
        if isinstance(scored, TaskRecord) and scored.sampling:
            has_lost_rows = scored.counts.get("skipped") or scored.counts.get("unreadable")
            return bool(has_lost_rows) or scored.sampling.drawn_from != scored.original_rows
        return scored.is_partial

    def weights(self, group: GroupRecord, within: SliceKey | None = None) -> list[float]:
        """The weight of each member in the group's mean, or in one slice of it."""
        if group.aggregate != "weighted_mean":
            return [1] * len(group.members)
        return [self._rows_stood_for(self.scored[member], within) for member in group.members]

    def _rows_stood_for(self, scored: ScoredRecord, within: SliceKey | None) -> float:
        """A sample weighs as much as the rows that it was drawn from."""
        part = scored.slice(within) if within else scored
        if part is None:
            return 0
        if isinstance(scored, TaskRecord) and scored.sampling:
            return part.rows * scored.sampling.drawn_from / scored.rows
        if isinstance(scored, GroupRecord) and self.is_sampled(scored):
            return sum(self._rows_stood_for(self.scored[member], within) for member in scored.members)
        return part.rows

    def without(self, names: Collection[str]) -> RunRecord:
        """A copy without these tasks and groups, and without the groups over them."""
        dropped = set(names)
        for group in self.groups:
            if dropped.intersection(group.members):
                dropped.add(group.name)
        return replace(
            self,
            scored={name: each for name, each in self.scored.items() if name not in dropped},
            left_out={name: reason for name, reason in self.left_out.items() if name not in dropped},
            other_release=self.other_release.without(dropped),
        )

    def added_to(self, earlier: RunRecord) -> RunRecord:
        """A copy that also has the tasks of an earlier run, unless this run has scored them again."""
        kept = earlier.without(self.scored)
        return replace(
            self,
            scored=kept.scored | self.scored,
            left_out=kept.left_out | self.left_out,
            other_release=kept.other_release,
        )


def as_text(value: Json) -> str | None:
    """The value if it is a text."""
    return value if isinstance(value, str) else None


def as_list(value: Json) -> Sequence[Json]:
    """The value if it is a list, or else an empty one."""
    return value if isinstance(value, list | tuple) else ()


def as_mapping(value: Json) -> Mapping[str, Json]:
    """The value if it is a mapping, or else an empty one."""
    return value if isinstance(value, Mapping) else {}
