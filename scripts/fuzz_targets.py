"""The targets of `fuzz.py`. Each takes bytes, and writes only to the working folder."""

import itertools
import json
import math
import zipfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy

import fuzz_seeds
from vl_harness_builtin.kinds.correlation.kind import _ratings
from vl_tasks import Frame, HarnessError, UsageError
from vl_tasks._base.templates import template
from vl_tasks._data.loading import load_samples
from vl_tasks._data.sources import DataFolders
from vl_tasks._interfaces import columns
from vl_tasks._readers.formats import FORMATS
from vl_tasks._readers.tables import with_folded_names
from vl_tasks._registry import Registry
from vl_tasks._run.lines import prediction_of, target_of
from vl_tasks._run.matching import GenericModel, prompt_source, setup_for
from vl_tasks._run.predictions import join_predictions
from vl_tasks._spec.catalog import Catalog
from vl_tasks._spec.task import Task, build_tasks
from vl_tasks._types import masks as rle
from vl_tasks._types.media import Media

_PARSERS = Registry().parsers
_REGISTRY = Registry()
_MOST_PIXELS_COMPARED = 100_000
_MOST_PIXELS_DECODED = 4_000_000
_CONVERSIONS: list[Callable[[object], object]] = [
    *(columns.as_texts, columns.as_number, columns.as_whole_number, columns.as_four_numbers, columns.as_id),
    *(columns.as_records, _ratings, lambda cell: rle.from_any(columns.from_json_text(cell), (20, 10))),
]


@dataclass(frozen=True)
class Target:
    run: Callable[[bytes], None]
    seeds: Callable[[], Iterable[bytes]]
    """Valid inputs to start from. It also writes the files that they name."""


def _spelt(data: bytes, pieces: tuple[str, ...]) -> str:
    """A byte beyond ASCII stands for one of the pieces, so that random bytes soon spell a grammar."""
    return "".join(chr(byte) if byte < 128 else pieces[byte % len(pieces)] for byte in data)


def _storage() -> DataFolders:
    return DataFolders(Path("cache").absolute(), may_fetch=False)


def _tasks_in(file: str) -> list[Task]:
    return build_tasks(list(Catalog([]).select([file]).tasks.values()), _REGISTRY)


def parsers(data: bytes) -> None:
    text, frame = _spelt(data, fuzz_seeds.ANSWER_PIECES), Frame(64, 48, input_size=(56, 28))
    for name, parse in _PARSERS.items():
        choices = [{"pattern": r"(\d+)|x"}] if name == "regex" else [{}]
        choices += [{"shapes": "polygons"}] if name in ("florence2", "default") else []
        choices += [{"shapes": "quads"}] if name == "florence2" else []
        for options in choices:
            parsed = parse(text, frame, **options)
            assert parsed.text is None or isinstance(parsed.text, str)
            for region in parsed.regions:
                numbers = [*(region.box or ()), *(x for each in region.polygons for x in each)]
                assert all(map(math.isfinite, numbers))
                with suppress(rle.OutlineTooLong):
                    rle.from_any(region.polygons, (64, 48))


def _convert_cells(rows: Iterable[object]) -> None:
    with suppress(UsageError):
        for row in rows:
            for cell in list(with_folded_names(row).values())[:4] if isinstance(row, dict) else ():
                for convert in _CONVERSIONS:
                    with suppress(ValueError):
                        convert(cell)


def tables(data: bytes) -> None:
    is_spelt = data[:1] >= b"\x80"
    content = _spelt(data[1:], fuzz_seeds.ANSWER_PIECES).encode(errors="replace") if is_spelt else data[1:]
    Path("table").write_bytes(content)
    for name in ("csv", "jsonl", "json"):
        _convert_cells(FORMATS[name](Path("table")))
    _convert_cells(FORMATS["csv"](Path("table"), quotes=False))


def workbooks(data: bytes) -> None:
    """The first byte picks what the rest replaces: a part, values in the XML, or the file with its checksums."""
    names, file = list(fuzz_seeds.WORKBOOK), Path("book.xlsx")
    if not data or data[0] >= 128:
        file.write_bytes(data[1:])
    else:
        if data[0] < len(names):
            parts = fuzz_seeds.WORKBOOK | {names[data[0]]: _spelt(data[1:], fuzz_seeds.XML_PIECES)}
        else:
            parts = _with_other_values(data[1:].split(b"\n"))
        with zipfile.ZipFile(file, "w") as archive:
            for name, content in parts.items():
                archive.writestr(name, content)
    _convert_cells(FORMATS["xlsx"](file))


def _with_other_values(edits: list[bytes]) -> dict[str, str]:
    """An edit is the number of an attribute or text, and its new value. The XML stays sound, so calamine gets it."""
    values = {edit[0]: _spelt(edit[1:], fuzz_seeds.XML_PIECES) for edit in edits if edit}
    numbers = itertools.count(fuzz_seeds.FIRST_VALUE)
    return {
        name: fuzz_seeds.XML_VALUE.sub(lambda match: values.get(next(numbers), match[0]), content)
        for name, content in fuzz_seeds.WORKBOOK.items()
    }


def masks(data: bytes) -> None:
    """A size and masks, one to a line. What is accepted has to agree with plain arrays."""
    values = [columns.from_json_text(line) for line in _spelt(data, fuzz_seeds.JSON_PIECES).split("\n")[:4]]
    try:
        width, height = map(columns.as_side, columns.as_records(values[0]))
    except ValueError:
        return
    found = []
    for value in values[1:]:
        rle.is_blank(value)
        with suppress(ValueError):
            found.append(rle.from_any(value, (width, height)))
    if not found:
        return
    first, last, union = found[0], found[-1], rle.union(found)
    assert rle.from_any(union, (width, height)) == union
    assert rle.overlap(first, union) == rle.area(first)
    if width * height <= _MOST_PIXELS_COMPARED:
        pixels = [rle.to_array(each) for each in found]
        assert rle.area(first) == pixels[0].sum()
        assert rle.overlap(first, last) == (pixels[0] & pixels[-1]).sum()
        assert (rle.to_array(union) == numpy.any(pixels, axis=0)).all()


def images(data: bytes) -> None:
    Path("image").write_bytes(data)
    media = Media("image", Path("image"))
    with suppress(UsageError):
        if math.prod(media.size) <= _MOST_PIXELS_DECODED:
            assert media.key
            assert isinstance(media.is_deep, bool)
            assert media.load().mode == "RGB"


def rows(data: bytes) -> None:
    """The first byte picks a task. The rest is its dataset and, after an empty line, predictions for it."""
    if not data:
        return
    task = _task_for_rows(data[0] % len(fuzz_seeds.ROWS))
    dataset, _, predictions = _spelt(data[1:], fuzz_seeds.JSON_PIECES).partition("\n\n")
    Path("rows.json").write_text(dataset)
    Path("predictions.json").write_text(predictions)
    with suppress(UsageError):
        loaded, answers = join_predictions(task, Path("predictions.json"), _storage(), None, False)
        for sample, answer in zip(loaded.samples, answers, strict=True):
            prediction_of(task, sample, answer, None)
            target_of(task, sample, answer)


@cache
def _task_for_rows(number: int) -> Task:
    spec = {"task": "t", "dataset": "rows.json"} | fuzz_seeds.ROWS[number][0]
    Path(f"{number}.yaml").write_text(json.dumps(spec))
    return _tasks_in(f"{number}.yaml")[0]


def tasks(data: bytes) -> None:
    """A task file, with its includes, expansions, rows and prompts."""
    Path("task.yaml").write_bytes(_spelt(data, fuzz_seeds.YAML_PIECES).encode())
    with suppress(HarnessError):
        for task in _tasks_in("task.yaml")[:3]:
            json.dumps(task.config)
            source = prompt_source(task, GenericModel())
            loaded = load_samples(task, _storage(), variables=template(source).variables if source else ())
            asking = setup_for(task, GenericModel(), 0, (), "cpu")
            asking.prompt(loaded.samples[0], **dict.fromkeys(task.kind.prompt_variables, "cat"))


TARGETS = {
    "parsers": Target(parsers, fuzz_seeds.answers),
    "tables": Target(tables, fuzz_seeds.tables),
    "workbooks": Target(workbooks, fuzz_seeds.workbooks),
    "masks": Target(masks, fuzz_seeds.masks),
    "images": Target(images, fuzz_seeds.images),
    "rows": Target(rows, fuzz_seeds.rows),
    "tasks": Target(tasks, fuzz_seeds.tasks),
}
