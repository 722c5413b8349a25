"""One of our models as the guest of another harness: the host's requests go through our engine and cache."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import PIL.Image

from vl_harness_builtin.kinds.common.regions import why_refused
from vl_tasks._base.templates import template
from vl_tasks._engine.adapters import serving_protocol
from vl_tasks._engine.engine import Engine
from vl_tasks._engine.processes import Processes
from vl_tasks._export import hosted
from vl_tasks._registry import Registry
from vl_tasks._run import settings
from vl_tasks._run.matching import prompt_source
from vl_tasks._run.models import choose_model, open_store
from vl_tasks._spec.document import from_dotted
from vl_tasks._spec.schema import Decoding, validate
from vl_tasks._types import reasoning
from vl_tasks._types.media import upright_rgb
from vl_tasks.errors import UsageError, log
from vl_tasks.types import Frame, Job, Media, Request


@dataclass(frozen=True)
class Question:
    """A request of the host."""

    where: str
    context: str
    visuals: Callable[[], Sequence[Any] | None]
    exported: Mapping[str, Any] | None
    """The row, if it is of a task that we exported."""


def exported_row(doc: Mapping[str, Any]) -> Mapping[str, Any] | None:
    return doc if hosted.MANIFEST in doc else None


class _HostImage(Media):
    """Fetched from the host again when its batch comes, so that memory holds no pixels meanwhile."""

    def __init__(self, question: Question, image: PIL.Image.Image) -> None:
        digest = hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()
        super().__init__(question.where, known_key=digest[:32])
        self._question, self.size = question, image.size

    def load(self) -> PIL.Image.Image:
        return _only_image(self._question)


def _only_image(question: Question) -> PIL.Image.Image:
    visuals = list(question.visuals() or ())
    if len(visuals) == 1 and isinstance(visuals[0], str):
        return Media(visuals[0], Path(visuals[0]), question.where).load()
    if len(visuals) != 1 or not isinstance(visuals[0], PIL.Image.Image):
        raise UsageError(
            f"{question.where}: the model takes exactly one image, and gets {len(visuals)} items."
        )
    return upright_rgb(visuals[0])


class Guest:
    def __init__(
        self,
        model: str | None = None,
        prompt: str | None = None,
        batch_size: int | str | None = None,
        device: str | None = None,
        seed: int = 0,
        cache_dir: str | None = None,
        no_cache: bool = False,
        **model_args: Any,
    ) -> None:
        if model is None:
            raise UsageError("Name the model, as in --model_args model=hf:florence-2.")
        data_folders = settings.open_data_folders(cache_dir, None, may_fetch=False)
        self._registry, self._seed, self._prompt = Registry(), settings.as_seed(seed), prompt
        self.processes = Processes(device, alone=True)
        offered = {"seed": self._seed, "device": self.processes.device, "cache_dir": data_folders.cache_dir}
        chosen = choose_model(model, model_args, self._registry, offered)
        self._model, self._name = chosen.model, chosen.name
        store = open_store(data_folders, chosen, no_cache)
        size = (
            None if str(batch_size or "auto").startswith("auto") else settings.as_batch_size(batch_size or 1)
        )
        self._engine = Engine(self._model, store, self.processes, size)

    def generate(self, questions: Sequence[Question], options: Sequence[Mapping[str, Any]]) -> list[str]:
        known = {*Decoding.model_fields, "max_gen_toks"}
        if ignored := {name for each in options for name in each} - known:
            log.warning("%s ignores the generation settings %s.", self._name, ", ".join(sorted(ignored)))
        requests = [
            self._request("generate", question, None, _decoding(own).settings(self._seed))
            for question, own in zip(questions, options, strict=True)
        ]
        answers = []
        for question, own, generation in zip(questions, options, self._run(requests), strict=True):
            text = generation.tagged_text
            if question.exported is None:  # the host's own scoring expects no framing tokens or reasoning
                answer, frame = reasoning.without_reasoning(text), Frame(1, 1, input_size=(1, 1))
                text = self._registry.parsers[self._model.dialect](answer, frame).text or ""
            stops = own.get("until") or ()
            answers.append(reasoning.before_any([stops] if isinstance(stops, str) else stops, text))
        return answers

    def score(self, questions: Sequence[Question], texts: Sequence[str], likelihood: str) -> list[float]:
        """An exported task keeps its own rule. Others get the host's `likelihood`, if the model has one."""
        own = {} if likelihood == "mean" else {"likelihood": likelihood}
        if "score" not in self._model.protocols or why_refused(self._model, "score", own):
            own = {}
        requests = []
        for question, text in zip(questions, texts, strict=True):
            if question.exported is None:
                requests.append(self._request("score", question, text.removeprefix(" "), own))
            else:
                rule = hosted.opened(question.exported[hosted.MANIFEST])[0]["score_settings"]
                choice = text if text in question.exported["choices"] else text.removeprefix(" ")
                requests.append(self._request("score", question, choice, rule))
        return [score.value for score in self._run(requests)]

    def _request(
        self, protocol: str, question: Question, text: str | None, own: Mapping[str, Any]
    ) -> Request:
        if not serving_protocol(self._model, protocol):
            raise UsageError(f"{question.where} needs a model that can {protocol}, and {self._name} cannot.")
        image, context = None, question.context
        if question.exported is not None:
            self._check_export(question.exported[hosted.MANIFEST])
            image = hosted.media_of(question.exported)
        elif self._prompt is not None:
            context = template(self._prompt).render({"prompt": context})
        if image is None and self._model.uses_images:
            image = _HostImage(question, _only_image(question))
        return Request(protocol, image=image, prompt=context or None, text=text, settings=own)

    def _check_export(self, path: str) -> None:
        manifest, task = hosted.opened(path)
        has_other_parser = task.kind.parses_text and manifest["parser"] != hosted.parser_name(
            task, self._model
        )
        if has_other_parser or manifest["prompt"] != prompt_source(task, self._model):
            raise UsageError(
                f"{path} was exported with the prompt or parser of another model. "
                f"Export it again with --model {self._name}."
            )

    def _run(self, requests: Sequence[Request]) -> list[Any]:
        def job() -> Job[list[Any]]:
            return (yield requests)

        [(_, answers, _)] = self._engine.run({self._name: job()})
        return answers


def _decoding(options: Mapping[str, Any]) -> Decoding:
    """Hosts' tasks often set a temperature or `top_p` that greedy decoding does not use."""
    chosen = {name: value for name, value in options.items() if name in Decoding.model_fields}
    chosen.pop("until", None)
    if "max_gen_toks" in options:
        chosen["max_new_tokens"] = options["max_gen_toks"]
    if chosen.pop("do_sample", bool(chosen.get("temperature"))) and chosen.get("temperature") != 0:
        chosen["do_sample"] = True
    else:
        chosen = {
            name: value for name, value in chosen.items() if name not in ("temperature", "top_k", "top_p")
        }
    return validate(Decoding, from_dotted(chosen, "generation_kwargs"))
