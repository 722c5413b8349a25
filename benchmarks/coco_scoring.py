"""Scoring boxes at the size of COCO val2017: the whole `vl-harness score` against a script with pycocotools.

Both start from the annotation file and the result file. Ours also gives intervals and each category's figures,
and writes its samples, submission and report. The arguments are the number of images and, to time one side
alone, `ours`.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy

from timing import Contender

IMAGES, CATEGORIES, BOXES_IN_AN_IMAGE = 5000, 80, 100
_OBJECTS_IN_AN_IMAGE, _WIDTH, _HEIGHT = 7.36, 640, 480

_PYCOCOTOOLS = """
import json, sys
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
truth = COCO(sys.argv[1])
evaluation = COCOeval(truth, truth.loadRes(sys.argv[2]), "bbox")
evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
with open("out.json", "w") as file:
    json.dump({"answers": evaluation.stats.tolist()}, file)
"""


def _boxes(rng: numpy.random.Generator, count: int) -> numpy.ndarray:
    sides = numpy.exp(rng.normal(4.1, 1.0, (count, 1)) + rng.normal(0, 0.3, (count, 2)))
    sides = sides.clip(4, [_WIDTH, _HEIGHT])
    return numpy.hstack([rng.random((count, 2)) * ([_WIDTH, _HEIGHT] - sides), sides])


def write_files(folder: Path, images: int) -> None:
    """Made-up objects, of which three in ten have the commonest category, and a detector that finds most.

    Each object gets three boxes of varied fit. The other boxes lie anywhere, and half have a category of the
    image. Boxes have two decimals and scores three, so that many scores are equal.
    """
    rng, results = numpy.random.default_rng(0), []
    annotations: list[dict[str, object]] = []
    shares = 1 / numpy.arange(8, CATEGORIES + 8)
    shares[0] = 0.43 * shares[1:].sum()
    shares /= shares.sum()
    for image in range(1, images + 1):
        count = min(rng.geometric(1 / _OBJECTS_IN_AN_IMAGE), 60)
        present = 1 + rng.choice(CATEGORIES, 1 + count // 2, p=shares)
        labels, boxes = rng.choice(present, count), _boxes(rng, count).round(2)
        for label, box in zip(labels.tolist(), boxes.tolist(), strict=True):
            outline = (box[:2] + rng.random((24, 2)) * box[2:]).round(2).ravel().tolist()
            annotations.append(
                {"id": len(annotations) + 1, "image_id": image, "category_id": label, "bbox": box}
                | {
                    "area": 0.6 * box[2] * box[3],
                    "iscrowd": int(rng.random() < 0.012),
                    "segmentation": [outline],
                }
            )
        near = numpy.tile(numpy.arange(count), 3)[:BOXES_IN_AN_IMAGE]
        errors = rng.uniform(0.01, 0.16, len(near)) * (1 + numpy.arange(len(near)) // count)
        moved = boxes[near] + rng.normal(size=(len(near), 4)) * errors[:, None] * boxes[near][:, [2, 3, 2, 3]]
        others = BOXES_IN_AN_IMAGE - len(near)
        guesses = numpy.where(
            rng.random(others) < 0.5,
            rng.choice(present, others),
            1 + rng.choice(CATEGORIES, others, p=shares),
        )
        columns = (
            numpy.concatenate([labels[near], guesses]),
            numpy.abs(numpy.vstack([moved, _boxes(rng, others)])).round(2),
            numpy.concatenate([rng.beta(2, 1 + 200 * errors**2), rng.beta(1, 9, others)]).round(3),
        )
        results += [
            {"image_id": image, "category_id": label, "bbox": box, "score": score}
            for label, box, score in zip(*(each.tolist() for each in columns), strict=True)
        ]
    truth = {
        "info": {},
        "images": [
            {"id": n, "file_name": f"{n}.jpg", "width": _WIDTH, "height": _HEIGHT}
            for n in range(1, images + 1)
        ],
        "categories": [{"id": n, "name": f"thing {n}"} for n in range(1, CATEGORIES + 1)],
        "annotations": annotations,
    }
    (folder / "truth.json").write_text(json.dumps(truth))
    (folder / "found.json").write_text(json.dumps(results))
    (folder / "boxes.yaml").write_text(
        "task: boxes\nkind: detection\ndataset: {path: truth.json, format: coco}\n"
    )


def _our_figures(folder: Path) -> dict[str, list[float]]:
    results = json.loads((folder / "out/results.json").read_bytes())
    assert all(results["intervals"]["boxes"].values())
    return {
        "answers": [results["results"]["boxes"][f"{name},none"] for name in results["intervals"]["boxes"]]
    }


def main(images: int, is_alone: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # In a process of its own: a child's peak memory starts at that of its parent.
        Contender([Path(__file__).resolve(), images, "write", folder], lambda _: {"answers": None}).run()
        score = ["score", "--tasks", folder / "boxes.yaml", "--predictions", folder / "found.json"]
        sides = {
            "vl-harness score": Contender(["-m", "vl_tasks", *score, "--output_path", "out"], _our_figures)
        }
        if not is_alone:
            sides["pycocotools"] = Contender(
                ["-c", _PYCOCOTOOLS, folder / "truth.json", folder / "found.json"]
            )
        print("| | Seconds | CPU seconds | Peak memory, MB | AP |\n|---|--:|--:|--:|--:|")
        timings = []
        for name, contender in sides.items():
            timings.append(timed := contender.run())
            cells = f"{timed.whole:.1f} | {timed.cpu_seconds:.1f} | {timed.peak_bytes / 1e6:,.0f}"
            print(f"| {name} | {cells} | {timed.answers[0]:.12f} |", flush=True)
    if not is_alone:
        ours, theirs = timings
        gap = max(abs(a - b) for a, b in zip(ours.answers, theirs.answers, strict=True))
        print(f"\n{theirs.whole / ours.whole:.1f} times as fast. The 12 figures differ by at most {gap:.0e}.")
        if gap > 1e-9:
            sys.exit("The figures disagree.")


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else IMAGES
    if sys.argv[2:3] == ["write"]:
        write_files(Path(sys.argv[3]), size)
    else:
        main(size, sys.argv[2:] == ["ours"])
