"""Names the prompt set that answers were given under, in their samples and in the record."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from vl_tasks._base.errors import UsageError, excerpt
from vl_tasks._base.progress import log
from vl_tasks._interfaces.model import Model
from vl_tasks._interfaces.rows import Answer
from vl_tasks._run.matching import keeps_own_prompt
from vl_tasks._spec.task import Task
from vl_tasks._types.json import Json

_SET, _OWN = "prompt_set", "model_prompt"


@dataclass(frozen=True)
class PromptLabel:
    """Which prompts a task with prompt sets was asked with."""

    name: str | None
    is_default: bool
    is_the_models_own: bool

    @classmethod
    def of_run(cls, task: Task, model: Model) -> PromptLabel | None:
        if (prompts := task.prompts) is None:
            return None
        if is_own := keeps_own_prompt(task, model):
            log.info(
                "%s: the model is asked with its own prompt. For the benchmark's, pass --task_args prompt_set=%s.",
                *(task.name, prompts.name),
            )
        return cls(prompts.name, prompts.is_default, is_own)

    @classmethod
    def of_saved(cls, task: Task, answers: Sequence[Answer]) -> PromptLabel | None:
        """Raises `UsageError` if the answers say that they were given under another set than the task's."""
        if task.prompts is None:
            return None
        name = task.prompts.name
        for answer in answers:
            if (saved := answer.details.get(_SET, name)) != name:
                asked = f"the prompt set {excerpt(saved)}" if saved else "a prompt that is in no set"
                key = f"prompt_set={saved}" if saved else "prompt=..."
                raise UsageError(
                    f"{task.name}: these answers were given under {asked}, and the record would name another. "
                    f"Score them as they were asked, with the task's file or --task_args {key}"
                )
        return cls(name, task.prompts.is_default, any(answer.details.get(_OWN) for answer in answers))

    def mark(self, answers: Sequence[Answer]) -> None:
        for answer in answers:
            answer.details[_SET] = self.name
            if self.is_the_models_own:
                answer.details[_OWN] = True

    @property
    def facts(self) -> dict[str, Json]:
        return {_SET: {"name": self.name, "default": self.is_default, _OWN: self.is_the_models_own}}
