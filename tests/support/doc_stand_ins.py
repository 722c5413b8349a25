"""What the commands of the docs get in place of real models, dataset hosts and the reader's own files."""

import json
import shutil
from importlib.util import find_spec
from pathlib import Path

from support import sources
from support.compositionality_sources import SUGARCREPE, hub_of_the_others, mirror_sugarcrepe
from support.files import image_bytes, jsonl, write
from support.hub import files_of_configs
from support.question_sets import parquet, picture, repositories
from support.screenspot_sources import mirror_screenspot
from support.valse_source import mirror_valse, small_valse

FAMILIES = {
    "florence-2": "florence2",
    "clip": "clip",
    "siglip": "siglip",
    "smolvlm": "idefics3",
    "google-t5/t5-small": "t5",
    "google/owlv2-base-patch16-ensemble": "owlv2",
    "Qwen/Qwen3-VL-8B-Instruct": "qwen3_vl",
    "Qwen/Qwen2-VL-2B-Instruct": "qwen2_vl",
}
"""For each model that the docs name, the small checkpoint of its family."""
HUB_TOKEN = "hf_accepted"
QUESTIONS = 28


def dataset_hosts():
    """One loopback server with a few rows of each dataset that the docs name."""
    hub = hub_of_the_others(4)
    mirror_valse(hub, small_valse())
    mirror_sugarcrepe(hub, 2)
    mirror_screenspot(hub)
    for mirror in (sources.refcoco, sources.coco, sources.vqav2, sources.align_sets):
        mirror(hub)
    for name, files in repositories(QUESTIONS).items():
        hub.put_dataset(name, "a" * 40, files)
    for name, row in {
        "vikhyatk/CountBenchQA": {"question": "How many cats are there?", "text": "Two cats", "number": 2},
        "HuggingFaceM4/ChartQA": {"query": "Which bar is the highest?", "label": ["red"]},  # lm-eval's
    }.items():
        content = parquet([row | {"image": picture(n)} for n in range(2)])
        hub.put_dataset(name, "a" * 40, files_of_configs({("default", "test"): content}))
    return hub


def brief_copy(checkpoint, folder):
    """Random weights never end an answer, and would write up to each task's limit."""
    shutil.copytree(checkpoint, folder)
    path = folder / "generation_config.json"
    if path.exists():
        path.write_text(
            json.dumps(json.loads(path.read_bytes()) | {"exponential_decay_length_penalty": [1, 9]})
        )
    if (template := folder / "chat_template.jinja").exists():
        # A released template also takes a turn that is a plain text, as lmms-eval's system turn is.
        parts = "([{'type': 'text', 'text': m.content}] if m.content is string else m.content)"
        template.write_text(template.read_text().replace("for c in m.content", f"for c in {parts}"))
    return folder


def host_with_one_task(package, folder):
    """A view of lmms-eval or lm-eval that finds only ChartQA among its own tasks.

    Each takes half a minute to index its thousands of task files, but does not look into a linked folder.
    """
    real, view = Path(find_spec(package).origin).parent, folder / package
    shutil.copytree(real / "tasks/chartqa", view / "tasks/chartqa")
    for path in (*real.iterdir(), *(real / "tasks").iterdir()):
        if not (link := view / path.relative_to(real)).exists():
            link.symlink_to(path)


def _training_run(reader):
    for step in (100, 200):
        shutil.copytree(reader.model("clip"), f"run/checkpoint-{step}")


def _adapter(reader):
    from support.adapters import save_adapter

    save_adapter(reader.model("florence-2"))
    Path("adapter").rename("my-adapter")


def _sugarcrepe_with_some_photos(reader):
    for path, content in reader.hub.files.items():
        if path.startswith(SUGARCREPE.removeprefix("https:/")):
            write(f"data/sugarcrepe/{Path(path).name}", content)
        elif "/val2017/" in path:
            write(f"data/coco/val2017/{Path(path).name}", content)


def _yolo_export(_):
    write("export/classes.txt", "crate\nbarrel\n")
    for n in range(2):
        write(f"export/images/test/{n}.png", image_bytes(n))
        write(f"export/labels/test/{n}.txt", f"{n} 0.5 0.5 0.2 0.4\n")


def _answers(_):
    write("answers.jsonl", jsonl({"id": n, "output": "140"} for n in range(QUESTIONS)))


READERS_OWN = {
    "hf:run/checkpoint-*": ("run", _training_run),
    "hf:my-adapter": ("my-adapter", _adapter),
    "--data_dir data": ("data", _sugarcrepe_with_some_photos),
    "--tasks warehouse.yaml": ("export", _yolo_export),
    "--predictions answers.jsonl": ("answers.jsonl", _answers),
}
"""What a page takes its reader to have: by the words that name it, its path and what makes it."""
