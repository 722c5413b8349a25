"""Our models in lmms-eval: `lmms-eval --model vl_harness --model_args model=PLUGIN:NAME`."""

from collections.abc import Sequence
from typing import Any

from lmms_eval.api.instance import GenerationResult, Instance
from lmms_eval.api.model import lmms

from vl_harness_builtin.bridges.common import NO_GREEDY_FLAG, decoding_settings
from vl_tasks.errors import UsageError
from vl_tasks.hosting import HostedModel, HostQuestion
from vl_tasks.tools import is_launched


class VlHarness(lmms):
    """A model of lmms-eval that passes its requests to one of ours."""

    is_simple = True

    def __init__(self, **arguments: Any) -> None:
        super().__init__()
        if is_launched():
            from accelerate import Accelerator

            self.accelerator = Accelerator()
            self._rank, self._world_size = self.accelerator.process_index, self.accelerator.num_processes
            arguments["device"] = str(self.accelerator.device)
        self._hosted = HostedModel(**arguments)
        self.device = self._hosted.device

    def generate_until(self, requests: Sequence[Instance]) -> list[str]:
        settings = [decoding_settings(request.args[1]) for request in requests]
        return self._hosted.generate([self._question(request) for request in requests], settings)

    def loglikelihood(self, requests: Sequence[Instance]) -> list[GenerationResult]:
        texts = [request.args[1] for request in requests]
        if not all(isinstance(text, str) for text in texts):
            raise UsageError(NO_GREEDY_FLAG)
        scores = self._hosted.score([self._question(request) for request in requests], texts, {})
        # The host wants a loss, and would turn a bare pair into a string.
        return [GenerationResult(text=(-score, False)) for score in scores]

    def generate_until_multi_round(self, requests: Sequence[Instance]) -> list[str]:
        raise UsageError("Inside lmms-eval our models answer one round, and this task has several.")

    def _question(self, request: Instance) -> HostQuestion:
        context, _, doc_to_visual, doc_id, task, split = request.args
        docs = self.task_dict[task][split]
        # Reading a row decodes its images.
        row = docs[doc_id] if HostQuestion.is_exported(docs.features) else None
        return HostQuestion(f"{task}: doc {doc_id}", context, lambda: doc_to_visual(docs[doc_id]), row)
