"""The `--model_args` of the vllm plugin."""

import os
import shlex
from collections.abc import Mapping
from typing import Literal

from pydantic import PositiveFloat, PositiveInt, field_validator

from vl_tasks.model import Options
from vl_tasks.types import Json

_IMAGE_OPTIONS = {"do_image_splitting", "crop_to_patches", "max_patches", "min_pixels", "max_pixels", "size"}
_OF_A_STARTED_SERVER = {
    "executable", "dtype", "tensor_parallel_size", "max_model_len", "server_args",
    *(_IMAGE_OPTIONS - {"min_pixels", "max_pixels"}),
}  # fmt: skip
_PRIVATE = "The server is the run's own. To share one, start it yourself and give base_url."
_OWN_FLAGS = {
    **dict.fromkeys(("--host", "--port", "--uds", "--api-key", "--served-model-name"), _PRIVATE),
    **dict.fromkeys(("--data-parallel-size", "-dp"), "Use the option data_parallel_size."),
    **dict.fromkeys(("--tensor-parallel-size", "-tp"), "Use the option tensor_parallel_size."),
    **dict.fromkeys(
        ("--generation-config", "--override-generation-config"),
        "Use --gen_kwargs, which each request states.",
    ),
    "--max-model-len": "Use the option max_model_len.",
    "--dtype": "Use the option dtype.",
    "--revision": "Use the option revision.",
    "--model": "Name the checkpoint in --model.",
    "--mm-processor-kwargs": f"Use the options {', '.join(sorted(_IMAGE_OPTIONS))}.",
    "--config": "That file could undo the run's own flags. Give its flags here.",
    "--hf-token": "These flags are recorded. The token belongs in $HF_TOKEN.",
}


class VllmOptions(Options):
    """The `--model_args` of `vllm`. `docs/serving.md` gives the meaning of each."""

    revision: str | None = None
    dialect: str | None = None
    concurrency: PositiveInt | None = None
    timeout: PositiveFloat = 3600

    executable: str = "vllm"
    dtype: Literal["auto", "float32", "float16", "bfloat16"] = "auto"
    trust_remote_code: bool = False
    data_parallel_size: PositiveInt | None = None
    tensor_parallel_size: PositiveInt = 1
    max_model_len: PositiveInt | None = None
    server_args: tuple[str, ...] = ()

    base_url: str | None = None
    api_key_env: str = "VLLM_API_KEY"
    served_name: str | None = None

    do_image_splitting: bool | None = None
    crop_to_patches: bool | None = None
    max_patches: PositiveInt | None = None
    min_pixels: PositiveInt | None = None
    max_pixels: PositiveInt | None = None
    size: Mapping[str, int] | None = None

    @field_validator("server_args", mode="before")
    @classmethod
    def _split_as_a_shell_does(cls, given: object) -> object:
        return shlex.split(given) if isinstance(given, str) else given

    def find_conflict(self) -> str | None:
        """Why one of the options would have no effect, or would undo another, if that is so."""
        if self.base_url and (unused := sorted(self.model_fields_set & _OF_A_STARTED_SERVER)):
            return f"'{unused[0]}' is for a server that the run starts, so it cannot go with base_url."
        if not self.base_url and (unused := sorted(self.model_fields_set & {"served_name", "api_key_env"})):
            return f"'{unused[0]}' needs base_url."
        for word in self.server_args:
            # vLLM also reads --some_flag, --flag=VALUE and --flag.KEY.
            flag = word.replace("_", "-").partition("=")[0].partition(".")[0]
            if flag in _OWN_FLAGS:
                return f"server_args cannot hold {flag}. {_OWN_FLAGS[flag]}"
        return None

    @property
    def files_in_server_args(self) -> list[str]:
        """The files that those flags name, such as a chat template."""
        values = [word.partition("=")[2] if word.startswith("-") else word for word in self.server_args]
        return list(filter(os.path.isfile, values))

    @property
    def image_options(self) -> dict[str, Json]:
        """Those that are given for the image processor."""
        return self.model_dump(include=_IMAGE_OPTIONS, exclude_none=True)
