"""Our models in lm-eval: `vl-harness-lm-eval run --model vl_harness --model_args model=PLUGIN:NAME`."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from lm_eval.api.instance import Instance
from lm_eval.api.model import LM

from vl_harness_builtin.bridges.common import NO_GREEDY_FLAG, decoding_settings
from vl_tasks.errors import UsageError
from vl_tasks.hosting import HostedModel, HostQuestion
from vl_tasks.tools import is_launched


class VlHarness(LM):
    """A model of lm-eval that passes its requests to one of ours."""

    MULTIMODAL = True

    def __init__(
        self, max_batch_size: int | None = None, device: str | None = None, **arguments: Any
    ) -> None:
        super().__init__()
        if is_launched():
            raise UsageError("Inside lm-eval our models run on one process. vl-harness itself takes many.")
        # lm-eval asks for cuda:0 by default, even where there is no GPU.
        is_absent = device == "cuda:0" and not torch.cuda.is_available()
        self._hosted = HostedModel(device=None if is_absent else device, **arguments)

    def generate_until(self, requests: Sequence[Instance]) -> list[str]:
        settings = [decoding_settings(request.args[1]) for request in requests]
        return self._hosted.generate([_question(request) for request in requests], settings)

    def loglikelihood(self, requests: Sequence[Instance]) -> list[tuple[float, bool]]:
        choices_per_row = Counter((request.task_name, request.doc_id) for request in requests)
        if 1 in choices_per_row.values():
            raise UsageError(NO_GREEDY_FLAG)
        questions, texts = [_question(each) for each in requests], [each.args[1] for each in requests]
        return [(score, False) for score in self._hosted.score(questions, texts, {"likelihood": "sum"})]

    def loglikelihood_rolling(self, requests: Sequence[Instance]) -> list[float]:
        raise UsageError("The models of vl-harness give no rolling likelihood.")


def _question(request: Instance) -> HostQuestion:
    context, _, *more = request.args
    visuals = more[0].get("visual") if more else None
    return HostQuestion(
        f"{request.task_name}: doc {request.doc_id}",
        context,
        lambda: visuals,
        request.doc,
        image_marker="<image>" if visuals else None,
    )
