"""`vl-harness-lm-eval run --model vl_harness --model_args model=PLUGIN:NAME`."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from lm_eval.api.model import LM

from vl_harness_builtin.bridges.guest import Guest, Question, exported_row
from vl_tasks.errors import UsageError
from vl_tasks.tools import is_launched


class VlHarness(LM):
    MULTIMODAL = True

    def __init__(
        self, max_batch_size: int | None = None, device: str | None = None, **arguments: Any
    ) -> None:
        super().__init__()
        if is_launched():
            raise UsageError("Inside lm-eval our models run on one process. vl-harness itself takes many.")
        # lm-eval asks for cuda:0 by default, even where there is no GPU.
        is_absent = device == "cuda:0" and not torch.cuda.is_available()
        self._guest = Guest(device=None if is_absent else device, **arguments)

    def generate_until(self, requests: Sequence[Any]) -> list[str]:
        return self._guest.generate([*map(_question, requests)], [each.args[1] for each in requests])

    def loglikelihood(self, requests: Sequence[Any]) -> list[tuple[float, bool]]:
        if 1 in Counter((request.task_name, request.doc_id) for request in requests).values():
            raise UsageError(
                "A `loglikelihood` task asks whether the target is the greedy answer. Ours do not say."
            )
        scores = self._guest.score([*map(_question, requests)], [each.args[1] for each in requests], "sum")
        return [(score, False) for score in scores]

    def loglikelihood_rolling(self, requests: Sequence[Any]) -> list[float]:
        raise UsageError("The models of vl-harness give no rolling likelihood.")


def _question(request: Any) -> Question:
    context, _, *more = request.args
    visuals = more[0].get("visual") if more else None
    return Question(
        f"{request.task_name}: doc {request.doc_id}",
        context.replace("<image>", "", 1) if visuals else context,
        lambda: visuals,
        exported_row(request.doc),
    )
