"""A task's classes. They are kept by index, since names can repeat."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from vl_tasks.errors import count_of, did_you_mean, first_few, log
from vl_tasks.types import Sample

_NUMBER = re.compile(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?")
_WHOLE_NUMBER = re.compile(r"\+?(-?\d+)(?:[.,]0{1,2})?")
_JOINER = re.compile(r"_|(?<=[^\W\d])-(?=[^\W\d])")


@dataclass(frozen=True)
class Classes:
    """The names of a task's classes, and the positions that each label may mean."""

    names: Sequence[str]
    by_label: Mapping[str, Sequence[int]]
    takes_indices: bool
    """A label may be a class's position in the list."""
    has_real_names: bool = True

    @classmethod
    def of(
        cls, stated: Sequence[str] | Mapping[str, str] | None, samples: Sequence[Sample], is_whole: bool
    ) -> Classes:
        """The classes from the task file, else from the source, else from the labels themselves."""
        from_source = samples[0].values.get("classes")
        if stated and from_source and len(stated) != len(from_source):
            raise ValueError(
                f"'classes' has {count_of(len(stated), 'name')}, "
                f"but the dataset has {count_of(len(from_source), 'class', 'classes')}"
            )
        if isinstance(stated, Mapping):
            return cls(list(stated.values()), _positions(list(stated)), takes_indices=False)
        if names := stated or from_source:
            return cls(names, _positions(names), takes_indices=True)
        if not (is_whole and all("label" in sample.values for sample in samples)):
            raise ValueError("the classes can only be told from all rows' labels. List them in 'classes'")
        spellings = _spellings(str(sample["label"]) for sample in samples)
        if twins := [" = ".join(map(repr, each)) for each in spellings if len(each) > 1]:
            log.warning(
                "These labels are taken for one class: %s. To keep them apart, list them in 'classes'.",
                first_few(twins),
            )
        labels = [each[0] for each in spellings]
        are_numbers = all(map(_NUMBER.fullmatch, labels))
        labels.sort(key=_value if are_numbers else str)
        return cls([label.replace("_", " ") for label in labels], _positions(labels), False, not are_numbers)

    @cached_property
    def _by_plain_label(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = defaultdict(list)
        for label, own in self.by_label.items():
            positions[_plain(label)] += own
        return dict(positions)

    @cached_property
    def has_other_numbers(self) -> bool:
        """Whether the labels are numbers that could be mistaken for the classes' positions."""
        return all(map(_NUMBER.fullmatch, self.by_label)) and any(
            _value(label) != own[0] for label, own in self.by_label.items()
        )

    def index_of(self, label: int | str) -> int:
        """The position of a label's class. Raises `ValueError` unless there is exactly one."""
        is_index = self.takes_indices and isinstance(label, int)
        plain = _plain(str(label))
        found = () if is_index else self.by_label.get(str(label)) or self._by_plain_label.get(plain, ())
        if len(found) > 1:
            raise ValueError(
                f"the label '{label}' is the name of the classes {list(found)}; label by index instead"
            )
        if found:
            return found[0]
        if self.takes_indices and plain.isdecimal() and float(plain) < len(self.names):
            return int(plain)
        problem = f"the label {label!r} is none of the {count_of(len(self.names), 'class', 'classes')}"
        hint = "" if is_index else did_you_mean(label, self.by_label).rstrip(".")
        raise ValueError(f"{problem}.{hint}" if hint else problem)


def _plain(label: str) -> str:
    """The same for all spellings of a label: `House_cat` and `house cat`, or `1.0` and `1`."""
    if whole := _WHOLE_NUMBER.fullmatch(label):
        return whole[1]
    words = " ".join(_JOINER.sub(" ", unicodedata.normalize("NFC", label)).split())
    return words.casefold() if len(words) > 1 else words  # as classes, `A` and `a` are two letters


def _value(number: str) -> float:
    return float(number.replace(",", "."))


def _spellings(labels: Iterable[str]) -> list[list[str]]:
    """Those of each class, the commonest first."""
    counts, by_class = Counter(labels), defaultdict(list)
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        by_class[_plain(label)].append(label)
    return list(by_class.values())


def _positions(labels: Sequence[str]) -> dict[str, list[int]]:
    positions = defaultdict(list)
    for index, label in enumerate(labels):
        positions[label].append(index)
    return dict(positions)
