"""One of our models inside another harness, the host. The host's questions go through our engine and cache."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL.Image import Image

from vl_tasks._base.errors import UsageError
from vl_tasks._base.progress import log
from vl_tasks._base.templates import template
from vl_tasks._engine.adapters import serving_protocol
from vl_tasks._engine.engine import Engine
from vl_tasks._engine.processes import Processes
from vl_tasks._export import hosted
from vl_tasks._registry import Registry
from vl_tasks._run import settings as flags
from vl_tasks._run.matching import parser_name, prompt_source
from vl_tasks._run.models import choose_model, open_store
from vl_tasks._spec.document import from_dotted
from vl_tasks._spec.schema import Decoding, validate
from vl_tasks._types import reasoning
from vl_tasks._types.media import Media, upright_rgb
from vl_tasks._types.messages import Message
from vl_tasks._types.regions import Frame
from vl_tasks._types.requests import Job, Request, Settings

_SAMPLING_SETTINGS = ("temperature", "top_k", "top_p")


@dataclass(frozen=True)
class HostQuestion:
    """One user turn that another harness asks: a text with any number of images."""

    where: str
    """The task and row, for messages."""
    text: str
    images: Callable[[], Sequence[object] | None]
    """Gives PIL images or paths. It is called again when they are needed, so that memory need not hold them."""
    row: Mapping[str, Any] | None = None
    """The host's row. If it is of a task that we exported, that task's image, prompt and rules apply."""
    image_marker: str | None = field(default=None, kw_only=True)
    """What stands for an image in the text. Images without a marker come first, and so does a lone image."""

    @staticmethod
    def is_exported(columns: Mapping[str, object]) -> bool:
        """Whether a row with these columns is of a task that we exported. Another task's `row` is not needed."""
        return hosted.MANIFEST in columns


class HostedModel:
    """A model behind our engine and cache, for another harness to ask. It runs in the calling process alone.

    `model` is `PLUGIN:NAME`. `prompt` is a template around each question's text, which it gets as `prompt`. The other
    arguments are as for `evaluate`, and any further one is the model's own.
    """

    def __init__(
        self,
        model: str | None = None,
        prompt: str | None = None,
        batch_size: int | str | None = None,
        device: str | None = None,
        seed: int = 0,
        cache_dir: str | None = None,
        no_cache: bool = False,
        **model_args: object,
    ) -> None:
        if model is None:
            raise UsageError("Name the model, as in --model_args model=PLUGIN:NAME.")
        data_folders = flags.open_data_folders(cache_dir, None, may_fetch=False)
        self._registry, self._seed, self._prompt = Registry(), flags.as_seed(seed), prompt
        processes = Processes(device, alone=True)
        self.device = processes.device
        offered = {"seed": self._seed, "device": self.device, "cache_dir": data_folders.cache_dir}
        chosen = choose_model(model, model_args, self._registry, offered)
        self._model, self._name = chosen.model, chosen.name
        store = open_store(data_folders, chosen, no_cache)
        self._engine = Engine(self._model, store, processes, _batch_size(batch_size))

    def generate(self, questions: Sequence[HostQuestion], settings: Sequence[Settings]) -> list[str]:
        """The answer to each question, under its own decoding settings. Unknown settings get a warning."""
        if ignored := {name for own in settings for name in own} - Decoding.model_fields.keys():
            log.warning("%s ignores the generation settings %s.", self._name, ", ".join(sorted(ignored)))
        requests = [
            self._request("generate", question, None, _decoding(own).settings(self._seed))
            for question, own in zip(questions, settings, strict=True)
        ]
        answers = []
        for question, own, generation in zip(questions, settings, self._run(requests), strict=True):
            text = generation.tagged_text
            if _exported_row(question) is None:
                text = self._plain_answer(text)
            stops = own.get("until") or ()
            answers.append(reasoning.before_any([stops] if isinstance(stops, str) else stops, text))
        return answers

    def score(
        self, questions: Sequence[HostQuestion], texts: Sequence[str], settings: Settings
    ) -> list[float]:
        """The score of each text as the reply to its question. A space that joins it to the question is left out.

        `settings` apply if the model takes them. An exported task keeps its own.
        """
        if not self._takes_score_settings(settings):
            settings = {}
        requests = []
        for question, text in zip(questions, texts, strict=True):
            if (row := _exported_row(question)) is None:
                requests.append(self._request("score", question, text.removeprefix(" "), settings))
            else:
                manifest, _ = hosted.opened(row[hosted.MANIFEST])
                choice = text if text in row["choices"] else text.removeprefix(" ")
                requests.append(self._request("score", question, choice, manifest["score_settings"]))
        return [score.value for score in self._run(requests)]

    def _plain_answer(self, text: str) -> str:
        """The host's own scoring expects no framing tokens or reasoning."""
        parser = self._registry.parsers[self._model.dialect]
        return parser(reasoning.without_reasoning(text), Frame(1, 1, input_size=(1, 1))).text or ""

    def _takes_score_settings(self, settings: Settings) -> bool:
        try:
            self._model.check("score", None, settings)
        except UsageError:
            return False
        return "score" in self._model.protocols

    def _request(
        self, protocol: str, question: HostQuestion, text: str | None, settings: Settings
    ) -> Request:
        if not serving_protocol(self._model, protocol):
            raise UsageError(f"{question.where} needs a model that can {protocol}, and {self._name} cannot.")
        prompt, marker = question.text, question.image_marker
        if (row := _exported_row(question)) is not None:
            self._check_export(row[hosted.MANIFEST])
            image = hosted.media_of(row)
            if image and marker:
                prompt = prompt.removeprefix(marker)
            return Request(protocol, image=image, prompt=prompt or None, text=text, settings=settings)
        # A model without eyes needs the images only to count their markers.
        images = list(question.images() or ()) if self._model.uses_images or marker else []
        if marker and len(images) == 1:
            prompt, marker = prompt.replace(marker, "", 1), None
        if self._prompt is not None:
            prompt = template(self._prompt).render({"prompt": prompt})
        pieces = prompt.split(marker, len(images)) if marker else [prompt]
        if not self._model.uses_images:
            return Request(protocol, prompt="".join(pieces) or None, text=text, settings=settings)
        media = [_HostImage(question, index, image) for index, image in enumerate(images)]
        return Request(protocol, messages=[_user_turn(pieces, media)], text=text, settings=settings)

    def _check_export(self, path: str) -> None:
        manifest, task = hosted.opened(path)
        has_other_parser = task.kind.parses_text and manifest["parser"] != parser_name(task, self._model)
        if has_other_parser or manifest["prompt"] != prompt_source(task, self._model):
            raise UsageError(
                f"{path} was exported with the prompt or parser of another model. "
                f"Export it again with --model {self._name}."
            )

    def _run(self, requests: Sequence[Request]) -> list[Any]:
        def job() -> Job[list[object]]:
            return (yield requests)

        [(_, answers, _)] = self._engine.run({"the host's task": job()})
        return answers


class _HostImage(Media):
    """Fetched from the host again when its batch comes, so that memory holds no pixels meanwhile."""

    def __init__(self, question: HostQuestion, index: int, given: object) -> None:
        image = _decoded(given, question.where)
        digest = hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()
        super().__init__(question.where, known_key=digest[:32])
        self._question, self._index, self.size = question, index, image.size

    def load(self) -> Image:
        images = list(self._question.images() or ())
        return _decoded(images[self._index], self._question.where)


def _decoded(given: object, where: str) -> Image:
    if isinstance(given, str):
        return Media(given, Path(given), where).load()
    if not isinstance(given, Image):
        raise UsageError(f"{where}: expected an image or its path, not a {type(given).__name__}.")
    return upright_rgb(given)


def _user_turn(pieces: Sequence[str], images: Sequence[Media]) -> Message[str | Media]:
    """One of the last images stands between each two pieces of the text. The other images come first."""
    unplaced = len(images) - (len(pieces) - 1)
    parts: list[str | Media] = [*images[:unplaced], pieces[0]]
    for image, piece in zip(images[unplaced:], pieces[1:], strict=True):
        parts += [image, piece]
    return Message("user", tuple(part for part in parts if part != ""))


def _exported_row(question: HostQuestion) -> hosted.Row | None:
    return question.row if question.row and HostQuestion.is_exported(question.row) else None


def _batch_size(given: int | str | None) -> int | None:
    """Hosts also write `auto:4`."""
    if not given or str(given).startswith("auto"):
        return None
    return flags.as_batch_size(given)


def _decoding(settings: Settings) -> Decoding:
    """Hosts' tasks often set a temperature or `top_p` that greedy decoding does not use."""
    chosen = {name: value for name, value in settings.items() if name in Decoding.model_fields}
    chosen.pop("until", None)
    wants_sampling = chosen.pop("do_sample", bool(chosen.get("temperature")))
    if wants_sampling and chosen.get("temperature") != 0:
        chosen["do_sample"] = True
    else:
        chosen = {name: value for name, value in chosen.items() if name not in _SAMPLING_SETTINGS}
    return validate(Decoding, from_dotted(chosen, "the host's generation settings"))
