"""What a model plugin implements, and what passes between it and the engine."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING

from vl_tasks._base.errors import UsageError
from vl_tasks._types.requests import Settings

if TYPE_CHECKING:
    from PIL.Image import Image
    from torch import Tensor
    from torch.nn import Module

PROTOCOLS = ("generate", "score", "embed", "detect", "segment", "translate", "trainable")

CONVERSATION_FEATURES = {
    "no_image": "a question without an image",
    "several_images": "several images",
    "placed_images": "an image placed inside the text",
    "video": "a video",
    "system": "a system turn",
    "earlier_turns": "earlier turns, such as examples",
    "reply_start": "a begun reply",
}
"""What `Model.accepts` may name, each with its words for a message."""


@dataclass(frozen=True, kw_only=True)
class Encoders:
    """What `Model.trainable(device)` returns: a float32 copy of the model, which fine-tuning may change."""

    network: Module
    """The module that holds all the parameters."""
    encode_images: Callable[[list[Image]], Tensor]
    """From PIL images to a tensor with a row for each, keeping gradients."""
    encode_texts: Callable[[list[str]], Tensor]
    logit_scale: Callable[[], Tensor]
    """What the contrastive loss multiplies cosines by."""


class Model:
    """A model under evaluation.

    Define any of `generate`, `score`, `embed`, `detect` and `segment`. Each takes a list of `Input` and
    returns one answer for each, in order. Keep the constructor cheap and load weights in `load`, which is
    called only if there is something to compute. To allow fine-tuning, define `trainable`; see `Encoders`.

    A nested class `Options`, derived from `vl_tasks.model.Options`, declares its `--model_args`. They are then
    checked and converted, and the constructor gets them as one argument, `options`.
    """

    dialect: str = "default"
    """Names the `Dialect` or parser that reads this model's answers, and picks among a task's prompts."""
    prompts: Mapping[str, str] = MappingProxyType({})
    """Jinja templates by kind, for tasks that give no prompt."""

    takes_dialect_prompts: bool = False
    """If true, the prompts of its `Dialect` apply where `prompts` has none."""
    accepts: Collection[str] = ()
    """What `generate` and `score` take beside one image with one prompt: "no_image", "several_images",
    "placed_images" (an image after some text), "video", "system", "earlier_turns" and "reply_start". Such a model
    reads `Input.conversation`. A task that needs anything else is refused before weights load."""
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
    uses_device: bool = True
    """If false, as for a model behind a server, `load` is given `cpu` and this process never touches a GPU."""
    version: str | None = None
    """Change it when the plugin's outputs change. The default is the version of its package."""

    @property
    def protocols(self) -> frozenset[str]:
        """The names of the methods that it answers by."""
        return frozenset(name for name in PROTOCOLS if callable(getattr(self, name, None)))

    def fingerprint(self) -> Mapping[str, object] | None:
        """JSON data that changes whenever the outputs could: weights or revision, dtype, options.

        Outputs are stored and reused under it, and it is written to the results. With `None`, nothing
        is stored. Any of a plugin's `--model_args` that it has no key for is added to it.
        """
        return None

    def check(self, protocol: str, prompt: str | None, settings: Settings) -> None:
        """Raise `UsageError` for a request that cannot be honoured. Called before `load`."""
        if protocol == "score" and settings:
            raise UsageError(f"its score has no setting '{next(iter(settings))}'.")

    def load(self, device: str) -> None:
        """Load the weights onto `device`, such as `cpu` or `cuda:1`."""

    def release_resources(self) -> None:
        """End what `load` started, such as a server. Called when a run that loaded the model ends, however it ends."""

    def preprocess_ahead(self, image: Image) -> object:
        """Work on one image that threads can do while earlier batches run. It arrives as `Input.preprocessed`."""
        return None
