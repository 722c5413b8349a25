"""The `--model_args` of the hf plugin: their checks, and what the automatic ones come to."""

import inspect
import re
from collections.abc import Callable, Mapping

from vl_harness_builtin.models.hf.checkpoint import Checkpoint
from vl_tasks.errors import UsageError, unknown_name
from vl_tasks.tools import is_launched

_DTYPES = ("auto", "float32", "float16", "bfloat16")
# Stored in float32, but trained in half precision and customarily evaluated in it.
_SAFE_IN_FLOAT16 = ("clip", "siglip", "siglip2")
# Options of image processors that change what a model sees. A list, so that a misspelt one is caught.
_IMAGE_OPTIONS = (
    "backend",
    "crop_to_patches",
    "do_image_splitting",
    "max_num_patches",
    "max_patches",
    "max_pixels",
    "min_pixels",
    "size",
)

_IMAGE_SWITCHES = ("crop_to_patches", "do_image_splitting")


def check_options(
    factory: Callable[..., object],
    dtype: str,
    switches: Mapping[str, object],
    image_options: Mapping[str, object],
) -> None:
    """Refuses an unknown option or dtype, and a switch that is not true or false."""
    parameters = inspect.signature(factory).parameters
    own = [name for name in parameters if name not in ("image_options", "model_families")]
    for name in image_options:
        if name not in _IMAGE_OPTIONS:
            raise UsageError(f"--model_args for hf: {unknown_name('option', name, [*own, *_IMAGE_OPTIONS])}")
    if dtype not in _DTYPES:
        raise UsageError(f"--model_args for hf: {unknown_name('dtype', dtype, _DTYPES)}")
    image_switches = {name: value for name, value in image_options.items() if name in _IMAGE_SWITCHES}
    for name, value in {**switches, **image_switches}.items():
        if not isinstance(value, bool):  # any text, even "no", would count as true
            raise UsageError(f"--model_args for hf: {name} must be true or false, not '{value}'.")


def own_task_tokens(given: object, family: str) -> tuple[str, ...]:
    """`VQA`, `<VQA>` or a list of such, as tokens with their brackets."""
    if given is None:
        return ()
    if family != "florence2":
        raise UsageError("--model_args for hf: task_tokens is for Florence-2.")
    if not (names := re.findall(r"\w+", str(given))):
        raise UsageError("--model_args for hf: write task_tokens=VQA, or task_tokens=VQA+TAGS for several.")
    return tuple(sorted({f"<{name}>" for name in names}))


def automatic_dtype(checkpoint: Checkpoint, device: str) -> str:
    """The dtype for `auto`: half precision only on a GPU, and only of a kind that the checkpoint is known to bear."""
    if not device.startswith("cuda"):
        return "float32"
    config = checkpoint.config
    stored = config.get("dtype") or config.get("torch_dtype")
    if stored in ("float16", "bfloat16"):
        return str(stored)
    return "float16" if config["model_type"] in _SAFE_IN_FLOAT16 else "float32"


def placement_of(
    device_map: object, max_memory: Mapping[str, int | str] | None, offload_folder: str | None
) -> dict[str, object]:
    """What transformers needs to spread a model over devices; nothing if it is to stay on one."""
    if device_map is None:
        if max_memory or offload_folder:
            raise UsageError("--model_args for hf: max_memory and offload_folder need device_map=auto.")
        return {}
    if is_launched():
        raise UsageError(
            "--model_args for hf: device_map gives one process all devices. Run a single process."
        )
    if not isinstance(max_memory or {}, Mapping):
        raise UsageError('--model_args for hf: write max_memory={"0": "20GiB", "cpu": "100GiB"}.')
    limits = {int(key) if str(key).isdecimal() else key: size for key, size in (max_memory or {}).items()}
    return {"device_map": device_map, "max_memory": limits or None, "offload_folder": offload_folder}
