"""Checks the paths that only a GPU takes, and measures throughput. It needs no network.

    make gpu-check ARGS="[--models florence2,clip,qwen] [--small]"

The models have the released shapes and random weights, and the images are drawn. Without a GPU, or with
--small, they are shrunk, so that the check itself can be tested. The exit status is 1 if a check fails.
"""

import argparse
import gc
import logging
import os
import statistics
import sys
import tempfile
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode

import gpu_engine_checks
from gpu_subjects import RELEASES, Skipped, Subject

# As shares of the spread of the scores over the rows. A wrong mask or position moves a score by about the spread.
HALF_PRECISION_ERROR = 0.25
FLOAT32_ERROR = 0.001
MOST_ROWS_OVER_NEEDED = 1.25


class _Float64Watch(TorchDispatchMode):
    """Notes the operations that give a float64 tensor off the CPU."""

    def __init__(self) -> None:
        super().__init__()
        self.operations: set[str] = set()

    def __torch_dispatch__(self, operation: Any, _: object, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and result.dtype == torch.float64 and not result.is_cpu:
            self.operations.add(str(operation))
        return result


def compare_scores(scores: list[float], reference: list[float], allowed: float) -> tuple[bool, str]:
    """Whether the scores are within the allowed share of their spread, and the figure in words."""
    differences = [(one - other) ** 2 for one, other in zip(scores, reference, strict=True)]
    error = statistics.fmean(differences) ** 0.5 / statistics.pstdev(reference)
    return error <= allowed, f"scores differ by {error:.2g} of their spread (allowed: {allowed})"


def equal_texts(texts: list[str], reference: list[str]) -> str:
    """How many texts are equal, to append to a verdict."""
    same = sum(one == other for one, other in zip(texts, reference, strict=True))
    return f"; {same} of {len(texts)} texts are equal" if texts else ""


def half_precision(subject: Subject) -> tuple[bool, str]:
    """Whether half precision keeps the scores. Texts are only counted: rounding may swap a random model's."""
    half = subject.run(subject.checkpoint, model_args={"dtype": subject.half_dtype})
    passed, detail = compare_scores(half.scores, subject.reference.scores, HALF_PRECISION_ERROR)
    return passed, f"{subject.half_dtype}: {detail}{equal_texts(half.texts, subject.reference.texts)}"


def batch_sizes(subject: Subject) -> tuple[bool, str]:
    """Whether a batch of 16 gives what single requests give."""
    batched = subject.run(subject.checkpoint, model_args={"dtype": "float32"}, batch_size=16)
    passed, detail = compare_scores(batched.scores, subject.reference.scores, FLOAT32_ERROR)
    passed = passed and batched.texts == subject.reference.texts
    return passed, f"16 against 1: {detail}{equal_texts(batched.texts, subject.reference.texts)}"


def conversations(subject: Subject) -> tuple[bool, str]:
    """Whether a batch of conversations, with its shared starts, gets the replies of the stock path."""
    if subject.name != "qwen":
        raise Skipped("checked with qwen")
    stock = subject.converse(model_args={"dtype": "float32", "fast": False})
    shared = subject.converse(model_args={"dtype": "float32"}, batch_size=16)
    return shared == stock, f"shared starts against the stock path{equal_texts(shared, stock)}"


def uneven_answers(subject: Subject) -> tuple[bool, str]:
    """Whether finished rows leave the batch, and the texts stay those of a batch that keeps them."""
    if not subject.generates:
        raise Skipped("it writes no text")
    dropped, kept = subject.uneven, subject.answer_unevenly(drop=False)
    shares = [each.rows_computed / each.rows_needed for each in (dropped, kept)]
    detail = "rows computed over needed: {:.2f}, and {:.2f} if kept".format(*shares)
    passed = shares[0] <= MOST_ROWS_OVER_NEEDED and dropped.answers == kept.answers
    return passed, detail + equal_texts(dropped.answers, kept.answers)


def feeding(subject: Subject) -> tuple[bool, str]:
    """Whether images are preprocessed off the main thread, and encoded together."""
    if not subject.generates:
        raise Skipped("checked with florence2 and qwen")
    seen = subject.uneven
    # On a CPU, Florence-2 encodes its images one by one on purpose: that is faster there.
    is_one_by_one = (subject.name, subject.device) == ("florence2", "cpu")
    most_passes = seen.prepared_ahead if is_one_by_one else seen.prepared_ahead - 1
    passed = seen.prepared_on_main_thread == 0 and 0 < seen.vision_passes <= most_passes
    return passed, (
        f"{seen.prepared_ahead} images preprocessed ahead and {seen.prepared_on_main_thread} on the main thread; "
        f"vision passes: {seen.vision_passes}"
    )


def no_float64(subject: Subject) -> tuple[bool, str]:
    """Whether a run keeps float64, which MPS lacks, off the device."""
    if subject.device == "cpu":
        raise Skipped("needs a GPU")
    with _Float64Watch() as watch:
        subject.run(subject.checkpoint, model_args={"dtype": subject.half_dtype})
    return not watch.operations, f"float64 on the device: {', '.join(sorted(watch.operations)) or 'none'}"


def out_of_memory(subject: Subject) -> tuple[bool, str]:
    """Whether a run recovers when there is room for a batch of one, but not for the automatic batch."""
    if subject.device == "cpu":
        raise Skipped("needs a GPU")
    network, processor = subject.load("float32")

    def peak_memory(batch_size: int | str) -> int:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        subject.run(network, model_args={"processor": processor}, batch_size=batch_size)
        return torch.cuda.max_memory_reserved()

    least, most = peak_memory(1), peak_memory("auto")
    torch.cuda.empty_cache()
    errors_before = torch.cuda.memory_stats()["num_ooms"]
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction(min(1.0, (least + (most - least) / 3) / total))
    try:
        squeezed = subject.run(network, model_args={"processor": processor})
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    errors = torch.cuda.memory_stats()["num_ooms"] - errors_before
    if not errors:
        raise Skipped("the automatic batch still fitted under the cap")
    passed, detail = compare_scores(squeezed.scores, subject.reference.scores, FLOAT32_ERROR)
    return passed, f"finished after {errors} errors: {detail}"


def two_processes(subject: Subject) -> tuple[bool, str]:
    """Whether two processes give what one gives. They share the GPU if there is only one."""
    if subject.name != "florence2":
        raise Skipped("checked with florence2")
    shared = subject.run(subject.checkpoint, model_args={"dtype": "float32"}, num_processes=2)
    passed, detail = compare_scores(shared.scores, subject.reference.scores, FLOAT32_ERROR)
    passed = passed and shared.texts == subject.reference.texts
    return passed, detail + equal_texts(shared.texts, subject.reference.texts)


def throughput(subject: Subject) -> tuple[bool, str]:
    """Reports the rows a second. It cannot fail."""
    rates = subject.throughput()
    return True, "rows a second: " + ", ".join(f"{name} {rate:.1f}" for name, rate in rates.items())


CHECKS: dict[str, Callable[[Subject], tuple[bool, str]]] = {
    "half precision": half_precision,
    "batch sizes": batch_sizes,
    "conversations": conversations,
    "uneven answers": uneven_answers,
    "feeding": feeding,
    "no float64": no_float64,
    "out of memory": out_of_memory,
    "two processes": two_processes,
    "throughput": throughput,
}
ENGINE_CHECKS: dict[str, Callable[[Path], tuple[bool, str]]] = {
    "batch growth": gpu_engine_checks.batch_growth,
    "batch recovery": gpu_engine_checks.batch_recovery,
    "served model": gpu_engine_checks.served_model,
    "over gloo": gpu_engine_checks.objects_over_gloo,
}


def verdict(check: Callable[[], tuple[bool, str]]) -> tuple[str, str]:
    """A check's outcome and detail. A broken one must not cost the others their turn on a borrowed GPU."""
    try:
        passed, detail = check()
    except Skipped as reason:
        return "skipped", str(reason)
    except Exception as error:
        traceback.print_exc()
        return "FAILED", f"{type(error).__name__}: {error}"
    return "ok" if passed else "FAILED", detail


def has_passed(name: str, label: str, check: Callable[[], tuple[bool, str]]) -> bool:
    """Runs a check and prints its line. A skipped one has not failed."""
    outcome, detail = verdict(check)
    print(f"{name:10} {label:15} {outcome:8} {detail}", flush=True)
    gc.collect()
    torch.cuda.empty_cache()
    return outcome != "FAILED"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--models", default=",".join(RELEASES), type=lambda text: text.split(","))
    parser.add_argument("--small", action="store_true")
    arguments = parser.parse_args()
    if strangers := set(arguments.models) - RELEASES.keys():
        parser.error(f"no model {min(strangers)}; choose from {', '.join(RELEASES)}")

    # TF32 convolutions round by batch size, which would hide a real difference. Child processes inherit this.
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
    logging.getLogger("vl_tasks").addHandler(logging.StreamHandler())
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    is_small = arguments.small or device == "cpu"
    hardware = (
        f"{torch.cuda.device_count()} x {torch.cuda.get_device_name()}" if device == "cuda" else "no GPU"
    )
    size = "shrunk" if is_small else "full-size"
    print(f"{hardware}, torch {torch.__version__}, transformers {transformers.__version__}, {size} models")

    passes = []
    for label, engine_check in ENGINE_CHECKS.items():
        with tempfile.TemporaryDirectory() as folder:
            passes.append(has_passed("engine", label, partial(engine_check, Path(folder))))
    for name in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            subject = Subject(name, Path(folder), device, is_small)
            passes += [has_passed(name, label, partial(check, subject)) for label, check in CHECKS.items()]
    return int(not all(passes))


if __name__ == "__main__":
    sys.exit(main())
