"""`lmms-eval --model vl_harness --model_args model=PLUGIN:NAME`."""

from collections.abc import Sequence
from typing import Any

from lmms_eval.api.instance import GenerationResult
from lmms_eval.api.model import lmms

from vl_harness_builtin.bridges.guest import Guest, Question, exported_row
from vl_tasks.errors import UsageError
from vl_tasks.tools import is_launched


class VlHarness(lmms):
    is_simple = True

    def __init__(self, **arguments: Any) -> None:
        super().__init__()
        if is_launched():
            from accelerate import Accelerator

            self.accelerator = Accelerator()
            self._rank, self._world_size = self.accelerator.process_index, self.accelerator.num_processes
            arguments["device"] = str(self.accelerator.device)
        self._guest = Guest(**arguments)
        self.device = self._guest.processes.device

    def generate_until(self, requests: Sequence[Any]) -> list[str]:
        return self._guest.generate([*map(self._question, requests)], [each.args[1] for each in requests])

    def loglikelihood(self, requests: Sequence[Any]) -> list[Any]:
        if not all(isinstance(request.args[1], str) for request in requests):
            raise UsageError(
                "A `loglikelihood` task asks whether the target is the greedy answer. Ours do not say."
            )
        texts = [request.args[1] for request in requests]
        scores = self._guest.score([*map(self._question, requests)], texts, "mean")
        # The host wants a loss, and would turn a bare pair into a string.
        return [GenerationResult(text=(-score, False)) for score in scores]

    def generate_until_multi_round(self, requests: Sequence[Any]) -> list[str]:
        raise UsageError("The models of vl-harness answer one turn, and this task has several.")

    def _question(self, request: Any) -> Question:
        context, _, doc_to_visual, doc_id, task, split = request.args
        docs = self.task_dict[task][split]
        exported = exported_row(docs[doc_id]) if exported_row(docs.features) else None
        return Question(f"{task}: doc {doc_id}", context, lambda: doc_to_visual(docs[doc_id]), exported)
