"""Times `vllm:` against a bare concurrent client and lmms-eval's, on one vLLM server that is up.

    VLLM_SERVER_DEV_MODE=1 vllm serve HuggingFaceTB/SmolVLM-256M-Instruct --host 127.0.0.1 --dtype float32 \\
        --mm-processor-kwargs '{"do_image_splitting": false}'
    python benchmarks/served.py COCO_FOLDER

The workload is 100 questions on 20 photos, with at most 8 new tokens. The variable opens the routes that empty the
server's prefix, image and encoder caches, which is done before each run. The clock "asking" starts when a client is
ready to send: ours then runs to the end of the command, and lmms-eval's to its last answer.
"""

import argparse
import base64
import json
import re
import statistics
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from inputs import QUESTIONS, Inputs
from timing import Contender, Timed

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
TASK, PHOTOS, TOKENS = "served", 20, 8
BARE_THREADS = 32
OURS = "vllm:"
RIVALS = {
    "bare": ("a bare client", 1 / 1.05),
    "lmms_best": ("lmms-eval at its best", 1.0),
    "lmms_patient": ("lmms-eval at its defaults, without its time limit", 1.5),
    "lmms_default": ("lmms-eval at its defaults", 1.5),
}
"""Each with its label, and the target for its time over ours."""
CLOCKS = {"after_loading": "asking", "whole": "whole command"}


def post(url: str, body: object) -> bytes:
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as response:
        return bytes(response.read())


def bare_answer(server: str, row: dict[str, str]) -> str:
    """Sends the photo's file as it is."""
    url = "data:image/jpeg;base64," + base64.b64encode(Path(row["image"]).read_bytes()).decode()
    content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": row["question"]}]
    body = {"messages": [{"role": "user", "content": content}], "max_tokens": TOKENS, "temperature": 0}
    answer = json.loads(post(f"{server}/v1/chat/completions", body))
    return str(answer["choices"][0]["message"]["content"]).strip()


def run_bare(server: str, rows: list[dict[str, str]]) -> Timed:
    """With all requests at once they would arrive in any order, and the server would encode some photos twice."""
    start, cpu_start = time.time(), time.process_time()
    with ThreadPoolExecutor(BARE_THREADS) as pool:
        answers = list(pool.map(lambda row: bare_answer(server, row), rows))
    seconds = time.time() - start
    return Timed(seconds, seconds, answers, time.process_time() - cpu_start, 0)


def ours(server: str, inputs: Inputs, rows: list[dict[str, str]]) -> Contender:
    def read(folder: Path) -> dict[str, Any]:
        lines = (folder / f"out/samples/{TASK}.jsonl").read_text().splitlines()
        return {
            "answers": [json.loads(line)["output"].strip() for line in lines],
            "loaded_date": json.loads((folder / "out/results.json").read_bytes())["model_loaded_date"],
        }

    keys = {"prompt": "{{ question }}", "generation": {"max_new_tokens": TOKENS}, "metrics": ["exact_match"]}
    flags = ["--tasks", inputs.task(TASK, rows, kind="vqa", **keys), "--output_path", "out"]
    return Contender(
        ["-m", "vl_tasks", *flags, "--model", f"vllm:{MODEL}", "--model_args", f"base_url={server}"], read
    )


def lmms_eval(server: str, folder: Path, rows: list[dict[str, str]], *options: str) -> Contender:
    from datasets import Dataset, Image

    def read(output: Path) -> dict[str, Any]:
        lines = next(output.rglob("*samples*.jsonl")).read_text().splitlines()
        minutes, seconds = re.findall(
            r"Model Responding: 100%.*?\[(\d+):(\d+)<", (output / "log").read_text()
        )[-1]
        return {
            "answers": [json.loads(line)["filtered_resps"].strip() for line in lines],
            "after_loading": 60 * int(minutes) + int(seconds),
        }

    folder.mkdir(exist_ok=True)
    Dataset.from_list(rows).cast_column("image", Image()).to_parquet(folder / "rows.parquet")
    task = {
        "task": TASK,
        "dataset_path": "parquet",
        "dataset_kwargs": {"data_files": {"test": str(folder / "rows.parquet")}},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_visual": "image",
        "doc_to_text": "question",
        "doc_to_target": "answers",
        "generation_kwargs": {"max_new_tokens": TOKENS, "do_sample": False},
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    }
    (folder / "task.yaml").write_text(json.dumps(task))
    arguments = ",".join([f"model={MODEL}", f"base_url={server}/v1", "api_key=none", *options])
    flags = ["--include_path", folder, "--tasks", TASK, "--log_samples", "--output_path", "out"]
    return Contender(["-m", "lmms_eval", "--model", "openai", "--model_args", arguments, *flags], read)


def empty_caches(server: str) -> None:
    """The prefix cache cannot be emptied while an earlier run's abandoned requests are still running."""
    while not json.loads(post(f"{server}/reset_prefix_cache", {}))["success"]:
        time.sleep(1)
    post(f"{server}/reset_mm_cache", {})
    post(f"{server}/reset_encoder_cache", {})


def cached_tokens(server: str) -> float:
    """The prompt tokens that the server has taken from its prefix cache so far."""
    with urllib.request.urlopen(f"{server}/metrics") as response:
        counts = re.findall(
            r"^vllm:prefix_cache_hits_total\S* (\S+)$", response.read().decode(), re.MULTILINE
        )
    return sum(map(float, counts))


def report(runs: dict[str, list[Timed]]) -> bool:
    """Prints the table, and returns whether all answers agree."""
    expected, all_agree = runs[OURS][0].answers, True
    print("\n| Against | Clock | Theirs | Ours | Ratio | Target | Equal answers |\n" + "|---" * 7 + "|")
    for name in [name for name in runs if name != OURS]:
        label, target = RIVALS[name]
        equal = min(sum(a == b for a, b in zip(run.answers, expected, strict=True)) for run in runs[name])
        all_agree &= equal == len(expected)
        for clock in ["after_loading"] if name == "bare" else CLOCKS:
            theirs, own = (
                statistics.median(getattr(run, clock) for run in runs[each]) for each in (name, OURS)
            )
            figures = f"{theirs:.1f} s | {own:.1f} s | {theirs / own:.2f} | {target:.2f}"
            print(f"| {label} | {CLOCKS[clock]} | {figures} | {equal} of {len(expected)} |")
    return all_agree


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("coco", type=Path, help="holds annotations/captions_val2017.json and val2017/")
    parser.add_argument("--server", default="http://127.0.0.1:8000")
    parser.add_argument(
        "--rivals",
        nargs="+",
        choices=RIVALS,
        default=["bare", "lmms_best", "lmms_patient"],
        help="lmms_default abandons a request after 10 s, and so gets few answers from a server on a CPU",
    )
    parser.add_argument("--rounds", type=int, default=1, help="every second one runs in the reverse order")
    arguments = parser.parse_args()
    server = arguments.server
    with tempfile.TemporaryDirectory() as folder:
        inputs, theirs = Inputs(arguments.coco, Path(folder, "ours"), []), Path(folder, "theirs")
        *photos, spare = map(str, inputs.photos(PHOTOS + 1))
        rows = [{"image": path, "question": each, "answers": "yes"} for path in photos for each in QUESTIONS]
        patient = "timeout=3600"
        # Its queue is sorted by prompt, which parts an image's requests. JPEG would change the pixels.
        best = (patient, f"num_concurrent={len(rows)}", "prefix_aware_queue=false")
        contenders = {
            OURS: ours(server, inputs, rows).run,
            "bare": lambda: run_bare(server, rows),
            "lmms_best": lambda: lmms_eval(server, theirs, rows, *best).run(),
            "lmms_patient": lambda: lmms_eval(server, theirs, rows, patient).run(),
            "lmms_default": lambda: lmms_eval(server, theirs, rows).run(),
        }
        bare_answer(server, {"image": spare, "question": QUESTIONS[0]})  # a server's first request is slow
        runs: dict[str, list[Timed]] = {name: [] for name in (OURS, *arguments.rivals)}
        for number in range(arguments.rounds):
            for name in list(runs)[:: -1 if number % 2 else 1]:
                empty_caches(server)
                before = cached_tokens(server)
                runs[name].append(timed := contenders[name]())
                reused = cached_tokens(server) - before
                print(
                    f"{name} took {timed.whole:.1f} s, {timed.after_loading:.1f} s asking, "
                    f"{timed.cpu_seconds:.1f} s of its own CPU, {reused:.0f} prompt tokens from the server's cache",
                    flush=True,
                )
    if not report(runs):
        sys.exit("The answers differ.")


if __name__ == "__main__":
    main()
