"""A copy of SmolVLM that sees each photo as one tile, for programs that cannot be told so by an option."""

import json
import shutil
from pathlib import Path


def _copy_or_link(source: str, target: str) -> None:
    if source.endswith(".safetensors"):
        Path(target).symlink_to(Path(source).resolve())
    else:
        shutil.copyfile(source, target)


def write_unsplit_smolvlm(folder: Path) -> Path:
    """Writes the copy. Its weights are a link to the released file."""
    from huggingface_hub import snapshot_download

    source = snapshot_download(
        "HuggingFaceTB/SmolVLM-256M-Instruct", allow_patterns=["*.json", "*.txt", "model.safetensors"]
    )
    shutil.copytree(source, folder, dirs_exist_ok=True, copy_function=_copy_or_link)
    config = folder / "preprocessor_config.json"
    config.write_text(json.dumps(json.loads(config.read_bytes()) | {"do_image_splitting": False}))
    return folder
