"""The `st` model plugin."""

from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path

from vl_harness_builtin.models.hf.checkpoint import hub_commit
from vl_tasks.errors import UsageError
from vl_tasks.model import Model, hash_files
from vl_tasks.types import Embedding, Input


class SentenceTransformers(Model):
    """A sentence-transformers model: st:HUB_ID or st:FOLDER. It needs the st extra.

    `image_model` names a second one that embeds the images, as the multilingual CLIP text encoders need.
    """

    version = "1"

    def __init__(
        self,
        pretrained: str,
        image_model: str | None = None,
        instructions: bool = False,
        trust_remote_code: bool = False,
        cache_dir: Path | None = None,
    ) -> None:
        try:
            libraries = {name: metadata.version(name) for name in ("sentence-transformers", "transformers")}
        except metadata.PackageNotFoundError:
            raise UsageError(
                "sentence-transformers is not installed. In the clone, run: pip install '.[st]'"
            ) from None
        if not (isinstance(instructions, bool) and isinstance(trust_remote_code, bool)):
            raise UsageError("--model_args for st: instructions and trust_remote_code must be true or false.")
        self.embeds = ("instruction",) if instructions else ()
        self._trust_remote_code = trust_remote_code
        self._names = {"text": str(pretrained), "image": str(image_model or pretrained)}
        self._commits = {
            name: None if Path(name).is_dir() else hub_commit(name, "modules.json")
            for name in {*self._names.values()}
        }
        self._identity = dict(libraries)
        for side, name in self._names.items():
            commit = self._commits[name]
            self._identity[f"{side}_model"] = f"{name}@{commit}" if commit else _folder_hash(name, cache_dir)

    def fingerprint(self) -> Mapping[str, str]:
        return self._identity

    def load(self, device: str) -> None:
        from sentence_transformers import SentenceTransformer

        options = {
            "device": device,
            "trust_remote_code": self._trust_remote_code,
            "model_kwargs": {"dtype": "float32"},
        }
        loaded = {
            name: SentenceTransformer(name, revision=commit, **options)
            for name, commit in self._commits.items()
        }
        self._encoders = {side: loaded[name] for side, name in self._names.items()}

    def embed(self, batch: Sequence[Input]) -> list[Embedding]:
        """The vector of each image, or of each text after its instruction."""
        options = {"batch_size": len(batch), "show_progress_bar": False}
        if batch[0].image is not None:
            if not self._encoders["image"].supports("image"):
                raise UsageError(
                    f"{self._names['image']} embeds no images. Name a model that does in image_model."
                )
            return [
                Embedding(each)
                for each in self._encoders["image"].encode([i.image for i in batch], **options)
            ]
        encoder = self._encoders["text"]
        texts = [" ".join(filter(None, [item.prompt, item.text])) for item in batch]
        lengths = map(len, encoder.tokenizer(texts, verbose=False).input_ids)
        # With the modality stated, since a text that looks like an image's path or URL would be opened.
        vectors = encoder.encode([{"text": text} for text in texts], **options)
        limit = encoder.max_seq_length or float("inf")
        return [
            Embedding(vector, truncated=length > limit)
            for vector, length in zip(vectors, lengths, strict=True)
        ]


def _folder_hash(folder: str, cache_dir: Path | None) -> str:
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return hash_files((path for path in files if ".git" not in path.parts), cache_dir)
