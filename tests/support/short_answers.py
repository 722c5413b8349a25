"""Built-in benchmarks of short answers, pointed at rows that a test writes."""

from support.files import image_bytes, jsonl, write, write_yaml
from vl_tasks import score


def on_file(benchmark, path, **keys):
    """A task `t` that is the built-in one on this file."""
    dataset = {"path": str(path), "name": None, "split": None, "rows": None}
    return write_yaml("t", include=benchmark, task="t", dataset=dataset, **keys)


def on_rows(benchmark, rows, **keys):
    """The same on these rows, which get an id, a question and an image of their own."""
    for number in range(len(rows)):
        write(f"{number}.png", image_bytes(number, size=(8, 8)))
    rows = [{"id": n, "image": f"{n}.png", "question": f"Question {n}?"} | row for n, row in enumerate(rows)]
    return on_file(benchmark, write("rows.jsonl", jsonl(rows)), **keys)


def scored(benchmark, rows, keys=None, **arguments):
    """The results of the rows' own `output`, without images or questions."""
    write("rows.jsonl", jsonl({"id": n} | row for n, row in enumerate(rows)))
    task = on_file(benchmark, "rows.jsonl", **keys or {})
    return score(tasks=task, predictions="rows.jsonl", **arguments)


def row_scores(results, metric):
    return [line["scores"][metric] for line in results["samples"]["t"]]


def values(entry):
    """The metrics' values in an entry of `results` or `slices`."""
    return {key.removesuffix(",none"): value for key, value in entry.items() if key.endswith(",none")}
