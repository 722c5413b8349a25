"""SmolVLM on real ChartQA and POPE rows, here and inside lmms-eval. It sees each image as one tile in both."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.files import jsonl, read_jsonl, write
from support.short_answers import on_file

LMMS_EVAL = Path(__file__).parents[2] / "benchmarks/contenders/with_lmms_eval.py"

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not os.environ.get("VL_HARNESS_TEST_ALL"), reason="takes minutes; set VL_HARNESS_TEST_ALL=1"
    ),
]


def answers_in_lmms_eval(benchmark, rows, model):
    """Runs lmms-eval's own task, with only its dataset replaced."""
    from datasets import Dataset, Image

    Dataset.from_list(rows).cast_column("image", Image()).to_parquet("rows.parquet")
    own_task = Path(find_spec("lmms_eval").origin).parent / "tasks" / benchmark / f"{benchmark}.yaml"
    task = {"include": str(own_task), "task": "local", "dataset_path": "parquet"}
    write("tasks/local.yaml", json.dumps(task | {"dataset_kwargs": {"data_files": {"test": "rows.parquet"}}}))
    flags = (
        "--model corrected --device cpu --include_path tasks --tasks local --log_samples --output_path theirs"
    )
    command = [
        sys.executable,
        LMMS_EVAL,
        *flags.split(),
        "--model_args",
        f"pretrained={model},device_map=cpu",
    ]
    subprocess.run(command, check=True, env=os.environ | {"HF_DATASETS_CACHE": str(Path("hf").resolve())})
    return read_jsonl(next(Path("theirs").rglob("*samples*.jsonl")))


@pytest.mark.parametrize(("benchmark", "images", "step"), [("chartqa", "", 1), ("pope", "images", 7)])
def test_smolvlm_answers_as_it_does_inside_lmms_eval(cli, shared, unsplit_smolvlm, benchmark, images, step):
    """lmms-eval encodes an image again for each question, so it gets only every seventh of POPE's."""
    folder = shared / "data" / benchmark
    rows = [row | {"image": str(folder / images / row["image"])} for row in read_jsonl(folder / "test.jsonl")]
    task = on_file(benchmark, write("rows.jsonl", jsonl(rows)))
    ours = cli(f"--tasks {task} --model hf:{unsplit_smolvlm} --task_args prompt_set=lmms_eval").samples("t")[
        ::step
    ]
    theirs = answers_in_lmms_eval(benchmark, rows[::step], unsplit_smolvlm)
    assert [line["details"]["prompt"] for line in ours] == [line["input"] for line in theirs]
    assert [line["output"].strip() for line in ours] == [line["filtered_resps"].strip() for line in theirs]
