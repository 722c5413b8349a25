"""`new task`: a task that runs as it is, for its author to fill with real rows."""

import io
import json

from PIL.Image import Image

from vl_tasks._base.errors import UsageError, did_you_mean
from vl_tasks._base.files import json_bytes
from vl_tasks._registry import Registry
from vl_tasks._spec.json_schema import task_file_schema


def task_files(name: str, kind: str | None, registry: Registry) -> dict[str, bytes]:
    """The content of each file. Without a `kind`, it is the first built-in one."""
    skeletons = {each: own for each, made in registry.kinds.items() if (own := made.task_skeleton())}
    kind = kind or next(iter(registry.built_in_kinds), "")
    if kind not in skeletons:
        raise UsageError(f"--kind: there is no skeleton for '{kind}'.{did_you_mean(kind, skeletons)}")
    images, lines = {}, []
    for row in map(dict, skeletons[kind].rows):
        own_images = {column: cell for column, cell in row.items() if isinstance(cell, Image)}
        for column, image in own_images.items():
            path = f"images/{row['id']}_{column}.png" if len(own_images) > 1 else f"images/{row['id']}.png"
            row[column], images[path] = path, _as_png(image)
        lines.append(json_bytes(row) + b"\n")
    text = (
        "# yaml-language-server: $schema=task.schema.json\n"
        f"task: {json.dumps(name)}\n"
        f"kind: {kind}\n"
        "version: 1                # raise it whenever the scores change\n"
        'description: "Drawn pictures. Replace rows.jsonl and images/ with your own."\n'
        "dataset:\n"
        "  path: rows.jsonl        # or a CSV or Parquet file, a URL, or a Hub id with a split\n"
        f"# columns: {{id: number}}   # where your columns have other names\n{skeletons[kind].keys}"
    )
    return {
        f"{name}.yaml": text.encode(),
        "rows.jsonl": b"".join(lines),
        "task.schema.json": json_bytes(task_file_schema(registry)),
        **images,
    }


def _as_png(image: Image) -> bytes:
    stream = io.BytesIO()
    image.save(stream, "PNG")
    return stream.getvalue()
