"""Florence-2's decoder on answers as long as the photos' COCO boxes, in this checkout and in an earlier commit.

The network has the base model's shape and random weights. Its vision tower is not what is timed, so a cheap
projection of the pixels takes its place.
"""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

from against_commit import install
from inputs import Inputs
from timing import Contender

_MOST_ROWS, _LEAST_GAIN = 1.25, 2


def box_lengths(inputs: Inputs) -> dict[Path, int]:
    """For each photo, the tokens of its boxes as Florence-2 writes them: a name and four locations for each."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(inputs.florence2)
    content = json.loads((inputs.coco / "annotations/instances_val2017.json").read_bytes())
    names = {each["id"]: each["name"] for each in content["categories"]}
    files = {each["id"]: inputs.coco / "val2017" / each["file_name"] for each in content["images"]}
    answers = dict.fromkeys(files.values(), "")
    for box in content["annotations"]:
        answers[files[box["image_id"]]] += names[box["category_id"]] + "<loc_0>" * 4
    return {photo: len(tokenizer(answers[photo]).input_ids) for photo in sorted(answers) if photo.is_file()}


def one_side(model: str, task: str, lengths: str) -> None:
    """Runs the version of vl-harness that is first on the path, and writes what it did."""
    import torch
    import transformers

    from observed_generation import observe

    network = transformers.AutoModelForImageTextToText.from_pretrained(model, dtype=torch.float32)
    del network.config.vision_config.dim_embed  # unused, and 85235a1 takes it for Microsoft's layout
    processor = transformers.AutoProcessor.from_pretrained(model)
    width = network.config.text_config.d_model
    projection = torch.randn(3, width, generator=torch.Generator().manual_seed(0))

    def features(pixels: torch.Tensor) -> SimpleNamespace:
        cells = torch.nn.functional.adaptive_avg_pool2d(pixels, 24).flatten(2).mT @ projection
        return SimpleNamespace(pooler_output=torch.cat([cells.mean(1, keepdim=True), cells], dim=1))

    network.get_image_features = features
    seen = observe(network, processor, Path(task), json.loads(lengths))
    Path("out.json").write_text(json.dumps({"answers": asdict(seen)}))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path, help="holds annotations/instances_val2017.json and val2017/")
    parser.add_argument("--commit", default="85235a1")
    parser.add_argument("--photos", type=int, default=32)
    parser.add_argument("--folder", type=Path, default=Path("results/benchmarks"), help="for models and rows")
    arguments = parser.parse_args()
    inputs = Inputs(arguments.coco, arguments.folder, [])
    photos, lengths = zip(*list(box_lengths(inputs).items())[: arguments.photos], strict=True)
    rows = [{"image": photo, "question": "objects", "answers": "none"} for photo in photos]
    task = inputs.task("uneven_answers", rows, kind="vqa", prompt="<OD>", metrics=["exact_match"])
    side = Contender([Path(__file__).resolve(), "--one_side", inputs.florence2, task, json.dumps(lengths)])
    earlier = inputs.folder / arguments.commit
    site = earlier / "site" if earlier.exists() else install(arguments.commit, earlier)
    ours, theirs = side.run().answers, side.run(python_path=site).answers
    excess, other_excess = (each["rows_computed"] / each["rows_needed"] for each in (ours, theirs))
    gain, is_same = theirs["decoder_seconds"] / ours["decoder_seconds"], ours["answers"] == theirs["answers"]
    print(f"{len(photos)} answers of {min(lengths)} to {max(lengths)} tokens, {sum(lengths)} in all")
    print(f"Rows computed over needed: {excess:.2f}, and {other_excess:.2f} then. Target: {_MOST_ROWS}")
    print(
        f"In the decoder: {ours['decoder_seconds']:.1f} s, and {theirs['decoder_seconds']:.1f} s then:"
        f" {gain:.2f}x. Target: {_LEAST_GAIN}"
    )
    print("Answers:", "same" if is_same else "DIFFERENT")
    return 0 if is_same else 1


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one_side"]:
        one_side(*sys.argv[2:])
    else:
        sys.exit(main())
