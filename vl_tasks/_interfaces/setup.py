"""What a kind is handed for inference, and for fine-tuning."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

from vl_tasks._interfaces.rows import CUT_OFF, Answer, Parse
from vl_tasks._types import reasoning
from vl_tasks._types.answers import Generation
from vl_tasks._types.json import Json
from vl_tasks._types.regions import Frame, Region
from vl_tasks._types.requests import Request, Settings, Turn
from vl_tasks._types.sample import Sample

if TYPE_CHECKING:
    from torch import Tensor

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Setup:
    """How this run puts the task to its model."""

    protocol: str
    """The first of the kind's protocols that the model can serve."""
    prompt: Callable[..., str | None]
    """`prompt(sample, **variables)` renders the prompt that the task and the model's dialect call for."""
    render: Callable[..., str]
    """`render(template, sample, **variables)`, for a prompt of a later round."""
    model_prompts: Mapping[str, str]
    """The model's own templates, and those of its dialect."""
    parser: Callable[[Sample, Answer], Parse]
    """For a round that builds on what an answer says."""
    generation: Settings
    """The decoding settings, for `Request.settings`."""
    write_regions: Callable[[Sequence[Region], Frame], str]
    """Regions as the model's dialect answers them, for `Kind.example_reply`. Raises `ValueError` if it cannot."""
    until: Sequence[str] = ()
    """An answer ends before the first of these."""
    training: Sequence[Sample] = ()
    device: str = "cpu"
    facts: dict[str, Json] = field(default_factory=dict)
    """What the kind wants in the results, such as a setting that it chose."""

    def answer(self, request: Request, generation: Generation) -> Answer:
        """The generated text up to the task's first stop string, with what scoring needs to know of it."""
        is_all_reasoning, text = generation.is_all_reasoning, generation.text
        if self.until and not is_all_reasoning:
            text = reasoning.before_any(self.until, text)
        was_stopped = text != generation.text
        prompt = _shown(request.messages[-1]) if request.messages else request.prompt
        answer = Answer(text, {"prompt": prompt, "truncated": generation.truncated and not was_stopped})
        if is_all_reasoning:
            answer.details[CUT_OFF] = True
        if generation.input_size:
            answer.details["input_size"] = list(generation.input_size)
        if generation.token_logprobs:
            answer.details["token_logprobs"] = [list(pair) for pair in generation.token_logprobs]
        return answer


def _shown(turn: Turn) -> str:
    """Its text, with a mark wherever an image stands inside it."""
    from_first_text = dropwhile(lambda part: not isinstance(part, str), turn.parts)
    return "".join(part if isinstance(part, str) else "<image>" for part in from_first_text)


class ProcessGroup(Protocol):
    """The processes of a run. All of them make the same calls, in the same order."""

    rank: int
    size: int

    def gather(self, value: T) -> list[T]:
        """Every process's value, in rank order."""

    def add_up(self, tensors: Iterable[Tensor]) -> None:
        """Replaces each tensor by its sum over the processes."""


@dataclass(frozen=True, kw_only=True)
class Training:
    """What `Kind.tuned_model` trains with."""

    samples: Sequence[Sample]
    seed: int
    processes: ProcessGroup
    part_size: int
    """How many examples go through the network at once. A larger batch is taken in parts."""
    checkpoint: Path | None
    """Where to keep the state of the training, in the safetensors format. `None` if nothing is kept."""
