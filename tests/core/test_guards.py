"""A stranger's task, data or checkpoint runs no code, and one past a limit is refused quickly."""

import gzip
import json
import pickle
import shutil
import struct
import time
import tracemalloc
import zlib
from pathlib import Path

import PIL.Image
import pytest

from support.files import (
    foil_rows,
    foil_task,
    grounding_task,
    image_bytes,
    jsonl,
    tar_bytes,
    write,
    write_task,
    write_yaml,
    zip_bytes,
)
from vl_tasks._types.media import Media


class Touches:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.fixture(autouse=True)
def _nothing_ran_and_it_was_quick():
    start = time.process_time()
    yield
    assert not Path("ran").exists()
    assert time.process_time() - start < 30


@pytest.mark.parametrize(
    ("template", "phrase"),
    [
        ("{{ expression.__class__.__mro__ }}", "unsafe"),
        ("{{ cycler.__init__.__globals__.os.mkdir('ran') }}", "unsafe"),
        ("{% include 'boxes.jsonl' %}", "no loader"),
        ("{{ 'a' * 10 ** 10 }}", "too large"),
        ("{{ 9 ** (9 ** 9) }}", "too large"),
        (
            "{% for a in range(9999) %}{% for b in range(9999) %}x{% endfor %}{% endfor %}",
            "1,000,000 characters",
        ),
        ("{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}", "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_a_template_reaches_nothing_outside_its_row(cli, template, phrase):
    cli(f"--tasks {grounding_task(prompt=template)} --model random").failed_with("boxes.yaml", phrase)


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("x: !!python/object/apply:os.mkdir [ran]", "runs no code"),
        ("x: " + "y" * (9 << 20), "at most 8 MiB"),
        ("x: " + "[" * 60 + "]" * 60, "50 levels"),
        ("x: " + "[" * 1900 + "]" * 1900, "50 levels"),
        ("x: " + "[" * 100_000, "50 levels"),
        ("x: &x [*x]", "50 levels"),
        (ALIASES, "1,000,000 values"),
        ("include: t.yaml", "a cycle"),
        ("expand: {" + ", ".join(f"v{n}: [a, b, c]" for n in range(20)) + "}", "10,000 tasks"),
    ],
    ids=lambda text: text[:20],
)
def test_a_task_file_past_a_limit_is_refused(cli, text, phrase):
    cli("validate", write("t.yaml", f"task: t\n{text}\n")).failed_with("t.yaml", phrase)


def test_pickled_data_is_not_opened(cli):
    write("rows.pkl", pickle.dumps(Touches()))
    cli("validate", write_yaml("t", task="t", kind="foil", dataset="rows.pkl")).failed_with(
        "Pickles can run code"
    )
    cli(f"score --tasks {foil_task()} --predictions rows.pkl").failed_with("Pickles can run code")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "model", "file"),
    [
        ("clip", "hf:model", "pytorch_model.bin"),
        ("open_clip", "open_clip:local-dir:model", "open_clip_pytorch_model.bin"),
    ],
)
def test_of_a_pytorch_weights_file_nothing_but_tensors_is_read(cli, checkpoint, name, model, file):
    import torch

    shutil.copytree(checkpoint(name), "model", ignore=shutil.ignore_patterns("*.safetensors", "*.bin"))
    torch.save({"weight": Touches()}, f"model/{file}")
    outcome = cli(f"--tasks {foil_task()} --model {model}")
    assert outcome.status != 0
    assert "eights" in outcome.err


CODE = "import pathlib\npathlib.Path('ran').touch()\n"


@pytest.mark.slow
def test_a_checkpoints_code_does_not_run_unasked(cli, checkpoint):
    folder = shutil.copytree(checkpoint("gpt2"), Path("model"))
    own = {"model_type": "custom", "auto_map": {"AutoConfig": "code.C", "AutoModelForCausalLM": "code.M"}}
    write(folder / "config.json", json.dumps(json.loads((folder / "config.json").read_text()) | own))
    write(folder / "code.py", CODE)
    cli(f"--tasks {foil_task()} --model hf:model").failed_with("trust_remote_code")


@pytest.mark.slow
def test_a_judge_that_a_task_names_does_not_bring_its_code(cli):
    write("judge/modules.json", json.dumps([{"idx": 0, "name": "0", "path": "", "type": "code.Module"}]))
    write("judge/code.py", CODE)
    rows = [{"image": "a.png", "references": "a"}]
    outcome = cli(
        f"--tasks {write_task('t', 'captioning', rows, judge='st:judge', metrics='clipscore')} --model random"
    )
    assert outcome.status != 0
    assert "trust_remote_code" in outcome.err


@pytest.mark.parametrize("pillows_limit", [PIL.Image.MAX_IMAGE_PIXELS, None])
def test_an_image_with_too_many_pixels_is_not_decoded(cli, monkeypatch, pillows_limit):
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", pillows_limit)
    small = image_bytes()
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + small[24:29]
    write("0.png", small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:])
    cli(f"--tasks {foil_task()} --model random").failed_with("0.png", "pixels", "limit")


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("rows.jsonl.gz", gzip.compress),
        ("rows.zip", lambda content: zip_bytes({"rows.jsonl": content})),
        ("rows.tar.gz", lambda content: tar_bytes({"rows.jsonl": content})),
    ],
)
def test_an_archive_that_expands_too_far_is_refused(cli, cache_dir, name, pack):
    write(name, pack(jsonl(foil_rows()) + b"\n" * (100 << 20)))
    cli("validate", write_yaml("t", task="t", kind="foil", dataset=name)).failed_with(name, "500 times")
    assert not [path for path in cache_dir.rglob("*") if path.is_file()]


def test_a_png_chunk_that_claims_gigabytes_takes_no_memory():
    content = image_bytes()
    length = content.index(b"IDAT") - 4
    write("0.png", content[:length] + struct.pack(">I", 2**31 - 1) + content[length + 4 :])
    tracemalloc.start()
    try:
        size = Media("0.png", Path("0.png")).load().size
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert size == (200, 100)
    assert peak < 2**26


def test_many_small_members_count_together(cli):
    write("images.zip", zip_bytes({f"{n}.png": bytes(30 << 20) for n in range(3)}))
    write("rows.jsonl", jsonl(foil_rows()))
    task = write_yaml("t", task="t", kind="foil", dataset={"path": "rows.jsonl", "media_root": "images.zip"})
    cli("validate", task).failed_with("images.zip", "500 times")
