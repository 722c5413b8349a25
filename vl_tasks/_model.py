"""What a model plugin implements, and what passes between it and the engine."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from vl_tasks._errors import UsageError

if TYPE_CHECKING:
    from PIL.Image import Image

PROTOCOLS = ("generate", "score", "embed", "detect", "segment", "translate", "trainable")


@dataclass(frozen=True, kw_only=True)
class Input:
    """One item of a batch. All items of a batch have equal `settings`, and the same fields filled."""

    image: Image | None = None
    """RGB and upright. Items that share an image share this object: do not change it."""
    video: Sequence[Image] | None = None
    """The sampled frames, in place of `image`, for a model that `embeds` video."""
    image_key: str | None = None
    """A hash of the image or the frames, under which to reuse work on it."""
    preprocessed: Any = None
    """What `Model.preprocess_ahead` made of the image. `None` for the frame of a video."""
    prompt: str | None = None
    """What the model is asked; for `embed`, the instruction."""
    text: str | None = None
    """What is scored or embedded."""
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Generation:
    """An answer of `generate`. A plain string will do where the other fields do not matter."""

    text: str
    truncated: bool = field(default=False, kw_only=True)
    """The token limit ended the answer."""
    input_size: tuple[int, int] | None = field(default=None, kw_only=True)
    """Width and height of the image as the model saw it, if its coordinates refer to that."""
    token_logprobs: Sequence[tuple[int, float]] | None = field(default=None, kw_only=True)
    """Where each token starts in `text`, and its log-probability. Wanted if `settings["token_logprobs"]`."""
    starts_in_reasoning: bool = field(default=False, kw_only=True)
    """The prompt ended in an open `<think>`, so `text` is reasoning until it closes that."""


@dataclass(frozen=True)
class Score:
    """An answer of `score`: higher is a better match. A plain number will do."""

    value: float
    match_probability: float | None = field(default=None, kw_only=True)
    truncated: bool = field(default=False, kw_only=True)
    """The text was cut to fit the model."""


@dataclass(frozen=True)
class Embedding:
    """An answer of `embed`. A plain vector will do; it need not be normalised."""

    vector: Any
    truncated: bool = field(default=False, kw_only=True)
    """The text was cut to fit the model."""


@dataclass(frozen=True, kw_only=True)
class Encoders:
    """What `Model.trainable(device)` returns: a float32 copy of the model, which fine-tuning may change."""

    network: Any
    """The `torch.nn.Module` that holds all the parameters."""
    encode_images: Callable[[list[Any]], Any]
    """From PIL images to a tensor with a row for each, keeping gradients."""
    encode_texts: Callable[[list[str]], Any]
    logit_scale: Callable[[], Any]
    """What the contrastive loss multiplies cosines by."""


class Model:
    """A model under evaluation.

    Define any of `generate`, `score`, `embed`, `detect` and `segment`. Each takes a list of `Input` and
    returns one answer for each, in order. Keep the constructor cheap and load weights in `load`, which is
    called only if there is something to compute. To allow fine-tuning, define `trainable`; see `Encoders`.
    """

    dialect: str = "default"
    """Picks a task's prompt, and names the parser that reads this model's answers."""
    prompts: Mapping[str, str] = MappingProxyType({})
    """Jinja templates by kind, for tasks that give no prompt."""
    uses_images: bool = True
    """If false, no image is fetched or passed."""
    takes_text: bool = True
    """If false, `embed` takes images alone, and a task that needs a text's vector is refused."""
    required_frame_count: int | None = None
    """For a model that `embeds` video: the only number of frames that it can take."""
    only_kinds: Collection[str] | None = None
    """For a model whose answers suit some kinds only, such as a classifier of VQA answers."""
    embeds: Collection[str] = ()
    """What `embed` takes beside a lone image or text: "video", "instruction", and "mix" for a text with an
    image or video. Otherwise frames are pooled, instructions dropped, and the parts of a mix added."""
    gives_match_probability: bool = False
    """Whether `score` fills `Score.match_probability`."""
    parallel_requests: int | None = None
    """For a model behind a server: so many threads call it at once, each with a batch of one."""
    version: str | None = None
    """Change it when the plugin's outputs change. The default is the version of its package."""

    @property
    def protocols(self) -> frozenset[str]:
        return frozenset(name for name in PROTOCOLS if callable(getattr(self, name, None)))

    def fingerprint(self) -> Mapping[str, Any] | None:
        """JSON data that changes whenever the outputs could: weights or revision, dtype, options.

        Outputs are stored and reused under it, and it is written to the results. With `None`, nothing
        is stored. Any of a plugin's `--model_args` that it has no key for is added to it.
        """
        return None

    def check(self, protocol: str, prompt: str | None, settings: Mapping[str, Any]) -> None:
        """Raise `UsageError` for a request that cannot be honoured. Called before `load`."""
        if protocol == "score" and settings:
            raise UsageError(f"its score has no setting '{next(iter(settings))}'.")

    def load(self, device: str) -> None:
        """Load the weights onto `device`, such as `cpu` or `cuda:1`."""

    def preprocess_ahead(self, image: Image) -> Any:
        """Work on one image that threads can do while earlier batches run. It arrives as `Input.preprocessed`."""
