"""The `open_clip` model plugin."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vl_harness_builtin.models.hf.checkpoint import hub_commit
from vl_tasks.errors import UsageError, unknown_name
from vl_tasks.model import Encoders, Model, hash_files
from vl_tasks.tools import in_eval_mode
from vl_tasks.types import Embedding, Input

if TYPE_CHECKING:
    from open_clip import CLIP, SimpleTokenizer
    from PIL.Image import Image
    from torch import Tensor

_DTYPES = ("float32", "float16", "bfloat16")


class OpenClip(Model):
    """An OpenCLIP checkpoint: open_clip:ARCH/TAG, open_clip:ARCH/FILE, open_clip:hf-hub:ID or
    open_clip:local-dir:FOLDER. It needs the open_clip extra.
    """

    version = "1"

    def __init__(self, pretrained: str, dtype: str = "float32", cache_dir: Path | None = None) -> None:
        try:
            self._identity = {"open_clip": metadata.version("open_clip_torch"), "dtype": dtype}
        except metadata.PackageNotFoundError:
            raise UsageError(
                "OpenCLIP is not installed. In the clone, run: pip install '.[open_clip]'"
            ) from None
        if dtype not in _DTYPES:
            raise UsageError(f"--model_args for open_clip: {unknown_name('dtype', dtype, _DTYPES)}")
        self._dtype, self._architecture, self._weights = dtype, str(pretrained), ""
        if self._architecture.startswith("local-dir:"):
            folder = Path(self._architecture.removeprefix("local-dir:"))
            if not (folder / "open_clip_config.json").is_file():
                raise UsageError(f"--model: {folder} has no open_clip_config.json.")
            self._identity["files"] = hash_files(
                (path for path in folder.iterdir() if path.is_file()), cache_dir
            )
        elif self._architecture.startswith("hf-hub:"):
            self._identity |= {
                "checkpoint": self._architecture,
                "revision": hub_commit(self._architecture.removeprefix("hf-hub:"), "open_clip_config.json"),
            }
        else:
            self._architecture, _, self._weights = self._architecture.partition("/")
            if not self._weights:
                raise UsageError(
                    "--model: write open_clip:ARCH/PRETRAINED, as in open_clip:ViT-B-32/laion2b_s34b_b79k."
                )
            weights = (
                hash_files([self._weights], cache_dir) if Path(self._weights).is_file() else self._weights
            )
            self._identity |= {"architecture": self._architecture, "weights": weights}

    def fingerprint(self) -> Mapping[str, str] | None:
        return self._identity

    def load(self, device: str) -> None:
        self._encoders, self._tokenizer, self._transform = self._build(device, self._dtype)
        self._device = device

    def preprocess_ahead(self, image: Image) -> Tensor:
        pixels = self._transform(image)
        return pixels.pin_memory() if self._device.startswith("cuda") else pixels

    def trainable(self, device: str) -> Encoders:
        """A float32 copy of the model, for fine-tuning."""
        return self._build(device, "float32")[0]

    def embed(self, batch: Sequence[Input]) -> list[Embedding]:
        """The vector of each image, or of each text."""
        import torch

        with torch.no_grad():
            if batch[0].image is not None:
                vectors = self._encoders.encode_images([self._pixels(item) for item in batch])
                return [Embedding(each) for each in vectors.float().cpu()]
            texts = [item.text or "" for item in batch]
            # A text was cut if it still has something to say in one more position.
            longer = self._tokenizer([*texts, ""], context_length=self._tokenizer.context_length + 1)[:, -1]
            pairs = zip(
                self._encoders.encode_texts(texts).float().cpu(), longer[:-1] != longer[-1], strict=True
            )
            return [Embedding(vector, truncated=bool(cut)) for vector, cut in pairs]

    def _pixels(self, item: Input) -> Tensor:
        """Its image as the network takes it, which a thread has usually prepared."""
        return self._transform(item.image) if item.preprocessed is None else item.preprocessed

    def _build(self, device: str, dtype_name: str) -> tuple[Encoders, SimpleTokenizer, Callable[..., Tensor]]:
        import open_clip
        import torch

        architecture, weights, dtype = self._architecture, self._weights, getattr(torch, dtype_name)
        if weights and architecture not in open_clip.list_models():
            raise UsageError(
                f"--model: {unknown_name('OpenCLIP architecture', architecture, open_clip.list_models())}"
            )
        released = open_clip.get_pretrained_cfg(architecture, weights) if weights else {}
        if weights and not (released or Path(weights).is_file()):
            tags = open_clip.list_pretrained_tags_by_model(architecture)
            raise UsageError(f"--model: {unknown_name(f'file or tag of {architecture}', weights, tags)}")
        network, _, transform = open_clip.create_model_and_transforms(
            architecture,
            pretrained=weights or None,
            # OpenCLIP only warns when, as with ViT-B-32/openai, the name implies the wrong activation.
            force_quick_gelu=released.get("quick_gelu", False),
            require_pretrained=True,
        )
        network, tokenizer = network.to(device, dtype).eval(), open_clip.get_tokenizer(architecture)
        return _encoders_of(network, tokenizer, transform), tokenizer, transform


class OpenClipInMemory(OpenClip):
    """An OpenCLIP network that is loaded already. It stays on its device, in its dtype, and has no fingerprint."""

    def __init__(self, network: CLIP, model_args: Mapping[str, Any]) -> None:
        import open_clip

        where, known = "model_args for an OpenCLIP model in memory", ("tokenizer", "preprocess")
        for name in model_args:
            if name not in known:
                raise UsageError(f"{where}: {unknown_name('option', name, known)}")
        if not callable(model_args.get("tokenizer")):
            raise UsageError(f"{where}: the option 'tokenizer' is required, from open_clip.get_tokenizer.")
        self._network, self._tokenizer = network, model_args["tokenizer"]
        if "preprocess" in model_args:
            self._transform = model_args["preprocess"]
        elif settings := getattr(network.visual, "preprocess_cfg", None):
            config = open_clip.transform.PreprocessCfg(**settings)
            self._transform = open_clip.transform.image_transform_v2(config, is_train=False)
        else:
            raise UsageError(
                f"{where}: the option 'preprocess' is required, since the model does not name its own."
            )
        if any(
            type(step).__name__.startswith("Random") for step in getattr(self._transform, "transforms", ())
        ):
            raise UsageError(
                f"{where}: 'preprocess' has a random step. Pass the one for evaluation, not training."
            )

    def fingerprint(self) -> None:
        return None

    def load(self, device: str) -> None:
        self._encoders = _encoders_of(self._network, self._tokenizer, self._transform)
        self._device = str(next(self._network.parameters()).device)

    def trainable(self, device: str) -> Encoders:
        """A float32 copy of the model, for fine-tuning."""
        return _encoders_of(deepcopy(self._network).float().eval(), self._tokenizer, self._transform)

    def embed(self, batch: Sequence[Input]) -> list[Embedding]:
        with in_eval_mode(self._network):
            return super().embed(batch)


def _encoders_of(network: CLIP, tokenizer: SimpleTokenizer, transform: Callable[..., Tensor]) -> Encoders:
    import torch

    # In OpenCLIP's mixed precision the norms and embeddings stay in float32, so the first layer decides.
    layers = (
        each for each in network.visual.modules() if isinstance(each, torch.nn.Conv2d | torch.nn.Linear)
    )
    weight = next(layers).weight
    device, dtype = weight.device, weight.dtype

    def encode_images(images: list[Image | Tensor]) -> Tensor:
        pixels: list[Tensor] = [each if torch.is_tensor(each) else transform(each) for each in images]
        moved = [each.to(device, non_blocking=device.type == "cuda") for each in pixels]
        return network.encode_image(torch.stack(moved).to(dtype))

    return Encoders(
        network=network,
        encode_images=encode_images,
        encode_texts=lambda texts: network.encode_text(tokenizer(texts).to(device)),
        logit_scale=lambda: network.logit_scale.exp(),
    )
