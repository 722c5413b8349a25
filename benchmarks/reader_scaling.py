"""Times each reader on an input and on ten times as much of it. Linear time gives a ratio near 10.

python benchmarks/reader_scaling.py
"""

import gc
import json
import logging
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir, suppress
from functools import partial
from pathlib import Path

from vl_harness_builtin.kinds.detection.objects import as_objects
from vl_tasks import UsageError, score
from vl_tasks._interfaces.columns import as_four_numbers, as_texts
from vl_tasks._readers.formats import FORMATS
from vl_tasks._types import masks

Work = Callable[[], object]

SIZE = 1000
_REPEATS = 3


def _file(format: str, text: str) -> Work:
    Path("input").write_text(text)
    return lambda: list(FORMATS[format](Path("input")))


def _workbook(count: int) -> Work:
    import openpyxl  # type: ignore[import-untyped]

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [("id", "output"), *((n, f"text {n}") for n in range(count))]:
        sheet.append(row)
    book.save("input.xlsx")
    return lambda: list(FORMATS["xlsx"](Path("input.xlsx")))


def _scoring(task: dict[str, object], rows: object, predictions: object) -> Work:
    for name, content in ("t.yaml", {"task": "t", "dataset": "r.json"} | task), ("r.json", rows):
        Path(name).write_text(json.dumps(content))
    Path("p.json").write_text(json.dumps(predictions))
    return lambda: score("t.yaml", "p.json", cache_dir="cache")


def _coco(count: int) -> Work:
    """With `predict_only`, so that COCO's own matching is not timed."""
    images = [{"id": n, "file_name": f"{n}.png", "width": 9, "height": 9} for n in range(count)]
    box = {"category_id": 1, "bbox": [1, 1, 5, 5], "score": 1}
    found = [{"image_id": n, "file_name": f"{n}.png", **box} for n in range(count)]
    rows = {"images": images, "annotations": found, "categories": [{"id": 1, "name": "a"}]}
    task = {"kind": "detection", "dataset": {"path": "r.json", "format": "coco"}, "predict_only": True}
    return _scoring(task, rows, found)


def _labels(count: int) -> Work:
    rows = [{"image": f"{n}.png", "label": f"Class_{n}"} for n in range(count)]
    outputs = [{"id": n, "output": n} for n in range(count)]
    return _scoring({"kind": "classification", "metrics": ["top1"]}, rows, outputs)


def _polygons(count: int) -> Work:
    return partial(masks.from_any, [[n, 0, n + 5, 0, n, 9] for n in range(0, 9 * count, 9)], (9 * count, 9))


def _run_lengths(count: int) -> Work:
    size = (200 * count, 1)
    return partial(
        masks.from_any, masks.from_any({"size": size[::-1], "counts": [2] * 100 * count}, size), size
    )


INPUTS: dict[str, Callable[[int], Work]] = {
    "CSV rows": lambda n: _file("csv", "id,output\n" + '1,"a, b"\n' * 10 * n),
    "CSV columns": lambda n: _file("csv", (",".join(f"c{i}" for i in range(10 * n)) + "\n") * 3),
    "CSV, a stray quote": lambda n: _file("csv", 'a\tb\n1\t"x\n' + "2\ty\n" * 10 * n + '3\tz"\n'),
    "JSON Lines": lambda n: _file("jsonl", '{"id": 1, "output": "a"}\n' * 10 * n),
    "JSON": lambda n: _file("json", json.dumps([{"id": 1, "output": "a"}] * 10 * n)),
    "workbook": _workbook,
    "a list as NumPy prints it": lambda n: partial(as_texts, "[" + "'a' " * n + "]"),
    "an unclosed list": lambda n: partial(as_texts, "[" + "a," * 100 * n),
    "unclosed quotes": lambda n: partial(as_texts, "['" + "\\'" * 100 * n),
    "a box of many numbers": lambda n: partial(as_four_numbers, "1,5 " * 10 * n),
    "parallel objects": lambda n: partial(
        as_objects, {"bbox": [[1, 2, 3, 4]] * n, "label": [0] * n}, False, "xywh"
    ),
    "COCO files with file names": _coco,
    "labels": _labels,
    "polygons": _polygons,
    "run lengths": _run_lengths,
}


def seconds(work: Work) -> float:
    times = []
    for _ in range(_REPEATS):
        gc.collect()
        start = time.process_time()
        with suppress(UsageError, ValueError):  # a refusal has to be quick too
            work()
        times.append(time.process_time() - start)
    return min(times)


if __name__ == "__main__":
    logging.disable()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name, make in INPUTS.items():
            small, large = seconds(make(SIZE)), seconds(make(10 * SIZE))
            print(f"{name:28} {small:8.4f} s {large:8.4f} s {large / small:5.1f}", flush=True)
