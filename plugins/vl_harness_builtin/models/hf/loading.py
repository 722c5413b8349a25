"""How transformers is asked for a checkpoint's weights, and what its report on them has to say."""

import logging
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import metadata
from typing import TypedDict

import torch
import transformers
from safetensors import SafetensorError

from vl_harness_builtin.models.hf.checkpoint import Checkpoint
from vl_tasks.errors import UsageError, first_few
from vl_tasks.types import Json

# The packages that transformers needs for each `quant_method`.
_BACK_ENDS = {
    "aqlm": ["aqlm"],
    "auto-round": ["auto-round"],
    "awq": ["gptqmodel"],
    "bitsandbytes": ["bitsandbytes"],
    "compressed-tensors": ["compressed-tensors"],
    "gptq": ["optimum", "gptqmodel"],
    "hqq": ["hqq"],
    "quanto": ["optimum-quanto"],
    "torchao": ["torchao"],
}


class LoadingReport(TypedDict):
    """What `from_pretrained` says of the weights that it did not find as expected."""

    missing_keys: Collection[str]
    mismatched_keys: Collection[tuple[str, Sequence[int], Sequence[int]]]


def network_options(
    checkpoint: Checkpoint,
    device: str,
    dtype: str,
    attn_implementation: str | None,
    placement: Mapping[str, object],
) -> dict[str, object]:
    """The arguments of `from_pretrained`, which then returns the network and a report."""
    options = {
        "dtype": dtype if dtype == "auto" else getattr(torch, dtype),
        "attn_implementation": attn_implementation,
        "output_loading_info": True,
        "ignore_mismatched_sizes": True,  # they are refused from the report, by name
    }
    if checkpoint.quantisation:
        _require_back_end(checkpoint.location, checkpoint.quantisation)
        options["device_map"] = {"": device}  # quantised weights cannot be moved afterwards
    return options | dict(placement)


def _require_back_end(location: str, quantisation: Mapping[str, Json]) -> None:
    method = quantisation.get("quant_method")
    if quantisation.get("load_in_4bit") or quantisation.get("load_in_8bit"):
        method = "bitsandbytes"
    elif not (method and transformers.quantizers.AutoHfQuantizer.supports_quant_method(quantisation)):
        # transformers would go on, and read the packed numbers as plain weights.
        raise UsageError(
            f"{location} is quantised in a way that transformers {transformers.__version__} does not know "
            f"(quant_method: {method})."
        )
    missing = [name for name in _BACK_ENDS.get(str(method), ()) if not any(metadata.distributions(name=name))]
    if missing:
        raise UsageError(
            f"{location} is quantised with {method}, whose back end is not installed. "
            f"Run: pip install {' '.join(missing)}"
        )


def require_all_weights(location: str, network: transformers.PreTrainedModel, report: LoadingReport) -> None:
    """Refuses missing or misshapen weights, which transformers would fill in at random."""
    if missing := sorted(report["missing_keys"]):
        raise UsageError(f"{location} lacks weights of {type(network).__name__}: {first_few(missing)}.")
    if mismatched := sorted(report["mismatched_keys"]):
        shapes = [f"{name} is {list(found)}, not {list(wanted)}" for name, found, wanted in mismatched]
        raise UsageError(
            f"{location} has weights of another shape than its config says: {first_few(shapes)}."
        )


@contextmanager
def reporting_failures(checkpoint: Checkpoint) -> Iterator[None]:
    """Turns a failure to load into an error that names the checkpoint."""
    try:
        yield
    except SafetensorError as error:
        raise UsageError(
            f"Cannot load {checkpoint.location}: a file of its weights is damaged or cut short ({error})."
        ) from error
    except (ImportError, OSError, ValueError) as error:
        raise UsageError(f"Cannot load {checkpoint.location}: {str(error).strip()}") from error


@contextmanager
def quiet() -> Iterator[None]:
    """Without transformers' warnings and progress bars, unless the run is being debugged."""
    if logging.getLogger("vl_tasks").isEnabledFor(logging.DEBUG):
        yield
        return
    level = transformers.logging.get_verbosity()
    hides_bars = not sys.stderr.isatty() and transformers.logging.is_progress_bar_enabled()
    transformers.logging.set_verbosity_error()
    if hides_bars:
        transformers.logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(level)
        if hides_bars:
            transformers.logging.enable_progress_bar()
