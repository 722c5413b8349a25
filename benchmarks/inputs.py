"""The models and rows that the benchmarks share. Each is built on first use, in one folder."""

import json
import sys
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "scripts"))

QUESTIONS = (
    "What is the main subject? Answer with one word.",
    "Is there a person in the picture? Answer yes or no.",
    "What colour is the largest object? Answer with one word.",
    "Was this taken indoors or outdoors?",
    "How many animals are there? Answer with a number.",
)
SIGLIP = "google/siglip-base-patch16-224"


class Inputs:
    def __init__(self, coco: Path, folder: Path, lmms_batch_sizes: list[int]) -> None:
        """`coco` holds `annotations/captions_val2017.json` and some or all of `val2017/`."""
        self.coco, self.folder = coco.absolute(), folder.absolute()
        self.lmms_batch_sizes = lmms_batch_sizes

    @cached_property
    def _captions(self) -> dict[Path, list[str]]:
        content = json.loads((self.coco / "annotations/captions_val2017.json").read_bytes())
        by_id = defaultdict(list)
        for annotation in content["annotations"]:
            by_id[annotation["image_id"]].append(annotation["caption"].strip())
        paths = {
            self.coco / "val2017" / each["file_name"]: by_id[each["id"]][:5] for each in content["images"]
        }
        return {path: paths[path] for path in sorted(paths) if path.is_file()}

    def photos(self, count: int) -> dict[Path, list[str]]:
        """Each with five captions."""
        if count > len(self._captions):
            sys.exit(f"{self.coco} has {len(self._captions)} photos, and {count} are needed.")
        return dict(list(self._captions.items())[:count])

    def task(self, name: str, rows: list[dict[str, Any]], **keys: Any) -> Path:
        """The task file. Its rows are beside it as JSON Lines."""
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"{name}.yaml"
        path.with_suffix(".jsonl").write_text("".join(json.dumps(row, default=str) + "\n" for row in rows))
        path.write_text(json.dumps({"task": name, "dataset": f"{name}.jsonl", **keys}))
        return path

    @cached_property
    def smolvlm(self) -> Path:
        from unsplit_smolvlm import write_unsplit_smolvlm

        folder = self.folder / "smolvlm"
        return folder if folder.exists() else write_unsplit_smolvlm(folder)

    @cached_property
    def siglip(self) -> Path:
        from huggingface_hub import snapshot_download

        return Path(snapshot_download(SIGLIP, allow_patterns=["*.json", "*.model", "model.safetensors"]))

    @cached_property
    def florence2(self) -> Path:
        """Florence-2-base's shape, with random weights."""
        if not (folder := self.folder / "florence2").exists():
            from stand_ins import restated, write_stand_in
            from train_small_florence2 import RELEASED, build_tokenizer

            write_stand_in(restated(RELEASED), folder, shrunk=False, tokenizer=build_tokenizer(), gain=None)
        return folder

    @cached_property
    def clip(self) -> Path:
        """CLIP ViT-B/32's shape, with random weights and the vocabulary that OpenCLIP carries."""
        if not (folder := self.folder / "clip").exists():
            import transformers
            from open_clip.tokenizer import SimpleTokenizer

            from stand_ins import restated, write_stand_in

            source = SimpleTokenizer()
            renamed = {"<start_of_text>": "<|startoftext|>", "<end_of_text>": "<|endoftext|>"}
            tokenizer = transformers.CLIPTokenizer(
                vocab={renamed.get(token, token): index for token, index in source.encoder.items()},
                merges=list(source.bpe_ranks),
                model_max_length=77,
            )
            files = restated("openai/clip-vit-base-patch32")
            write_stand_in(files, folder, shrunk=False, tokenizer=tokenizer, gain=None)
        return folder
