"""The way to one served checkpoint, on a server that the run starts or on one that is up."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vl_harness_builtin.models.hf.checkpoint import Checkpoint
from vl_harness_builtin.models.openai.client import Client
from vl_harness_builtin.models.openai.endpoint import Endpoint
from vl_harness_builtin.models.vllm.installation import Installation
from vl_harness_builtin.models.vllm.options import VllmOptions
from vl_harness_builtin.models.vllm.replicas import Replicas
from vl_harness_builtin.models.vllm.server import BASE_URL, Server
from vl_tasks.errors import HarnessError, UsageError, first_few, log

_RETRIES = 8
_RETRIES_OF_OUR_OWN = 1


class Connection:
    """Asks one model of one server. All threads share it."""

    def __init__(self, replicas: int) -> None:
        self._replicas = Replicas(replicas)
        self._server: Server | None = None

    def start(self, installation: Installation, arguments: list[str], options: VllmOptions) -> None:
        """Starts a server with these arguments of `vllm serve`, whose first is the checkpoint."""
        log.info("Starting vllm serve %s", " ".join(arguments))
        self._server, self._name = Server(installation, arguments), arguments[0]
        self._server.wait_until_ready()
        endpoint = Endpoint(BASE_URL, options.api_key_env, "vllm")
        self._client = Client(endpoint, options.timeout, _RETRIES_OF_OUR_OWN, self._server.socket)
        installation.require_version(self._client.ask("/version")["version"])

    def join(self, endpoint: Endpoint, checkpoint: Checkpoint, options: VllmOptions) -> None:
        """Uses a server that is up, if it serves this checkpoint."""
        served = Client(endpoint, options.timeout, max_retries=1).ask("/v1/models")["data"]
        self._name = _name_among(served, checkpoint, options.served_name, endpoint.base_url)
        self._client = Client(endpoint, options.timeout, _RETRIES)

    def ask(self, path: str, body: Mapping[str, object], image_key: str | None = None) -> Any:
        """The server's JSON answer. Requests with one `image_key` go to one copy of the model.

        If our own server has died, the error is the one that it died of.
        """
        try:
            with self._replicas.headers_for(image_key) as headers:
                return self._client.ask(path, {"model": self._name, **body}, headers)
        except HarnessError as error:
            if self._server and not isinstance(error, UsageError):
                self._server.require_serving()
            raise

    def tokens(self, body: Mapping[str, object]) -> list[int]:
        """The ids that the server makes of a `prompt` or of `messages`."""
        return list(self.ask("/tokenize", body)["tokens"])

    def close(self) -> None:
        """Ends the server, if the run started it."""
        if self._server:
            self._server.stop()


def serve_arguments(
    checkpoint: Checkpoint, options: VllmOptions, replicas: int, *, embeds: bool, takes_parts: bool
) -> list[str]:
    """What follows `vllm serve`, apart from its address."""
    flags = {
        "--revision": checkpoint.commit,
        "--dtype": options.dtype,
        "--runner": "pooling" if embeds else "generate",
        "--generation-config": "vllm",  # each request states the checkpoint's settings
        "--data-parallel-size": replicas,
        "--tensor-parallel-size": options.tensor_parallel_size,
        "--max-model-len": options.max_model_len or "auto",
        # hf gives such a template each turn as a list of parts. vLLM would guess, and may join them.
        "--chat-template-content-format": "openai" if takes_parts else None,
        "--mm-processor-kwargs": json.dumps(options.image_options) if options.image_options else None,
    }
    arguments = [checkpoint.location, "--disable-uvicorn-access-log"]
    arguments += [str(word) for flag, value in flags.items() if value for word in (flag, value)]
    if options.trust_remote_code:
        arguments.append("--trust-remote-code")
    return [*arguments, *options.server_args]


def _name_among(
    served: list[dict[str, str]], checkpoint: Checkpoint, wanted: str | None, base_url: str
) -> str:
    """The name under which the server has the checkpoint. Another's answers would be recorded as this one's."""
    for model in served:
        if model["id"] == wanted or (wanted is None and _is_loaded_from(model, checkpoint)):
            return model["id"]
    names = first_few([model["id"] for model in served])
    raise UsageError(
        f"{base_url} serves {names}, and not {wanted or checkpoint.location}. "
        "If one of those is this checkpoint, pass --model_args served_name=NAME."
    )


def _is_loaded_from(model: Mapping[str, str], checkpoint: Checkpoint) -> bool:
    """`root` is what the server was started with, or the folder of its snapshot if that server is offline."""
    root = Path(model.get("root") or model["id"])
    if root.parent.name == "snapshots" and checkpoint.commit:
        return root.name == checkpoint.commit
    return root == Path(checkpoint.location)
