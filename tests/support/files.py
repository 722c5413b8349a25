"""Writes the small inputs of tests."""

import io
import json
import random
import tarfile
import zipfile
from pathlib import Path

import yaml
from PIL import Image


def image_bytes(seed=0, size=(200, 100), format="PNG"):
    """A picture that no other seed gives."""
    coarse = Image.frombytes("RGB", (4, 4), random.Random(seed).randbytes(48))
    stream = io.BytesIO()
    coarse.resize(size, Image.Resampling.NEAREST).save(stream, format)
    return stream.getvalue()


def video_bytes(levels, *, times=None, format="mp4", codec="libx264", size=(64, 48), rate=10, **options):
    """A flat grey frame for each level, under a white top left corner. `times` are in tenths of a second."""
    import av

    stream = io.BytesIO()
    with av.open(stream, "w", format=format) as container:
        video = container.add_stream(
            codec, rate=rate, width=size[0], height=size[1], options={"crf": "10"} | options
        )
        for index, level in enumerate(levels):
            image = Image.new("RGB", size, (level,) * 3)
            image.paste((255, 255, 255), (0, 0, 16, 16))
            frame = av.VideoFrame.from_image(image)
            frame.pts = times[index] if times else index
            container.mux(video.encode(frame))
        container.mux(video.encode())
    return stream.getvalue()


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def zip_bytes(members, compression=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def tar_bytes(members, mode="w:gz"):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode=mode) as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return stream.getvalue()


def parquet_bytes(rows, **options):
    import pyarrow.parquet

    stream = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), stream, **options)
    return stream.getvalue()


def write_yaml(name, **keys):
    return str(write(f"{name}.yaml", yaml.safe_dump(keys, sort_keys=False)))


def write_task(name, kind, rows, **keys):
    """A task file with its rows beside it, and a picture for each image name that has no file yet."""
    write(f"{name}.jsonl", jsonl(rows))
    for row in rows:
        if isinstance(row.get("image"), str) and not Path(row["image"]).exists():
            write(row["image"], image_bytes(row["image"]))
    dataset = {"path": f"{name}.jsonl"} | keys.pop("dataset", {})
    return write_yaml(name, task=name, kind=kind, dataset=dataset, **keys)


def foil_rows(count=3):
    return [{"image": f"{n}.png", "caption": f"caption {n}", "foil": f"foil {n}"} for n in range(count)]


def grounding_rows(count=4, per_image=1):
    return [
        {"image": f"{n // per_image}.png", "expression": f"thing {n}", "box": [10, 20, 40, 60]}
        for n in range(count)
    ]


def foil_task(name="pairs", rows=None, **keys):
    return write_task(name, "foil", foil_rows() if rows is None else rows, **keys)


def grounding_task(name="boxes", rows=None, **keys):
    return write_task(
        name, "grounding", grounding_rows() if rows is None else rows, **{"box_format": "xyxy"} | keys
    )
