"""A task's classes. They are kept by index, since names can repeat."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from vl_tasks._data.sample import Sample
from vl_tasks._errors import suggest


@dataclass(frozen=True)
class Classes:
    names: Sequence[str]
    by_label: Mapping[str, Sequence[int]]
    takes_indices: bool
    """A label may be a class's position in the list."""
    has_real_names: bool = True

    @classmethod
    def of(
        cls, stated: Sequence[str] | Mapping[str, str] | None, samples: Sequence[Sample], is_whole: bool
    ) -> Classes:
        """From the task file, else from the source, else from the labels themselves."""
        from_source = samples[0].values.get("classes")
        if stated and from_source and len(stated) != len(from_source):
            raise ValueError(
                f"'classes' has {len(stated)} names, but the dataset has {len(from_source)} classes"
            )
        if isinstance(stated, Mapping):
            return cls(list(stated.values()), _positions(list(stated)), takes_indices=False)
        if names := stated or from_source:
            return cls(names, _positions(names), takes_indices=True)
        if not (is_whole and all("label" in sample.values for sample in samples)):
            raise ValueError("the classes can only be told from all rows' labels. List them in 'classes'")
        labels = {sample["label"] for sample in samples}
        are_numbers = all(str(label).isdecimal() for label in labels)
        ordered = sorted(map(str, labels), key=lambda label: (int(label) if are_numbers else 0, label))
        return cls(
            [label.replace("_", " ") for label in ordered], _positions(ordered), False, not are_numbers
        )

    def index_of(self, label: int | str) -> int:
        is_index = self.takes_indices and isinstance(label, int)
        found = () if is_index else self.by_label.get(str(label), ())
        if len(found) > 1:
            raise ValueError(
                f"the label '{label}' is the name of the classes {list(found)}; label by index instead"
            )
        if found:
            return found[0]
        if self.takes_indices and str(label).isdecimal() and int(label) < len(self.names):
            return int(label)
        hint = "" if is_index else suggest(label, self.by_label).rstrip(".")
        raise ValueError(
            f"the label {label!r} is none of the {len(self.names)} classes{'.' * bool(hint)}{hint}"
        )


def _positions(labels: Sequence[str]) -> dict[str, list[int]]:
    positions = defaultdict(list)
    for index, label in enumerate(labels):
        positions[label].append(index)
    return dict(positions)
