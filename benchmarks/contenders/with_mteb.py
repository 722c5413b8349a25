"""Both directions of retrieval with mteb: MODEL ROWS OUTPUT."""

import json
import sys
from pathlib import Path
from typing import Any

import mteb
from datasets import Dataset, Image
from mteb.abstasks import AbsTaskRetrieval
from mteb.abstasks.task_metadata import TaskMetadata


def task_of(direction: str, rows: list[dict[str, Any]]) -> Any:
    images = Dataset.from_list([{"id": f"i{n}", "image": row["image"]} for n, row in enumerate(rows)])
    pairs = [
        (f"i{n}", f"t{n}_{k}", text) for n, row in enumerate(rows) for k, text in enumerate(row["captions"])
    ]
    sides = {
        "i": images.cast_column("image", Image()),
        "t": Dataset.from_list([{"id": name, "text": text} for _, name, text in pairs]),
    }
    relevant: dict[str, dict[str, int]] = {}
    for image, text, _ in pairs:
        query, answer = (image, text) if direction == "i2t" else (text, image)
        relevant.setdefault(query, {})[answer] = 1

    class Local(AbsTaskRetrieval):
        metadata = TaskMetadata(
            name=direction,
            description="Local photos and captions",
            dataset={"path": "local", "revision": "0"},
            type="Any2AnyRetrieval",
            category=direction,
            eval_splits=["test"],
            eval_langs=["eng-Latn"],
            main_score="hit_rate_at_1",
            modalities=["image", "text"],
        )

        def load_data(self, **_: Any) -> None:
            split = {
                "queries": sides[direction[0]],
                "corpus": sides[direction[-1]],
                "relevant_docs": relevant,
            }
            self.dataset, self.data_loaded = {"default": {"test": split | {"top_ranked": None}}}, True

    return Local()


if __name__ == "__main__":
    model, file, output = sys.argv[1:]
    rows = [json.loads(line) for line in Path(file).read_text().splitlines()]
    tasks = [task_of(direction, rows) for direction in ("t2i", "i2t")]
    results = mteb.evaluate(mteb.get_model(model), tasks, co2_tracker=False, cache=None)
    recalls = {
        f"{result.task_name}_recall@{k}": result.scores["test"][0][f"hit_rate_at_{k}"]
        for result in results.task_results
        for k in (1, 5)
    }
    Path(output).write_text(json.dumps({"answers": recalls}))
