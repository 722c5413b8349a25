"""`new task`: a task that runs as it is, on a few drawn pictures, for its author to fill with real rows."""

import io
import json
from typing import Any

from vl_tasks._errors import UsageError, suggest
from vl_tasks._files import json_bytes
from vl_tasks._registry import Registry
from vl_tasks._spec.json_schema import task_file_schema

_COLOURS = ("red", "green", "blue", "yellow", "purple", "orange")
_OWN_KEYS = {
    "grounding": "box_format: xywh          # or xyxy, cxcywh, yxyx; in pixels unless you set box_scale\n",
    "phrase_grounding": "box_format: xywh          # or xyxy, cxcywh, yxyx\n",
    "classification": 'templates: ["a {c} square"]\n',
}


def _columns(number: int) -> dict[str, dict[str, Any]]:
    """One row of each kind, without its id and image."""
    colour, other, left = _COLOURS[number], _COLOURS[number - 1], _left(number)
    thing, box = f"the {colour} square", [left, 30, 60, 60]
    caption = f"a {colour} square on a white background"
    outline = [left, 30, left + 60, 30, left + 60, 90, left, 90]
    return {
        "foil": {"caption": caption, "foil": caption.replace(colour, other)},
        "grounding": {"expression": thing, "box": box},
        "phrase_grounding": {"caption": caption, "phrase": f"a {colour} square", "boxes": [box]},
        "referring_segmentation": {"expression": thing, "mask": [outline]},
        "captioning": {"references": [caption, thing]},
        "vqa": {"question": "What colour is the square?", "answers": [colour] * 4},
        "classification": {"label": colour},
        "retrieval": {"captions": [caption]},
        "correlation": {
            "caption": thing if number % 2 else f"the {other} square",
            "ratings": [1 + number % 2],
        },
        "detection": {
            "categories": [{"id": 1, "name": "square"}],
            "objects": [{"category_id": 1, "bbox": box}],
        },
    }


def _left(number: int) -> int:
    return 10 + 15 * number


def task_files(name: str, kind: str, registry: Registry) -> dict[str, bytes]:
    if kind not in _columns(0):
        raise UsageError(f"--kind: there is no skeleton for '{kind}'.{suggest(kind, _columns(0))}")
    rows = [
        {"id": colour, "image": f"images/{colour}.png", **_columns(number)[kind]}
        for number, colour in enumerate(_COLOURS)
    ]
    text = (
        "# yaml-language-server: $schema=task.schema.json\n"
        f"task: {json.dumps(name)}\n"
        f"kind: {kind}\n"
        "version: 1                # raise it whenever the scores change\n"
        'description: "Drawn squares. Replace rows.jsonl and images/ with your own."\n'
        "dataset:\n"
        "  path: rows.jsonl        # or a CSV or Parquet file, a URL, or a Hub id with a split\n"
        f"# columns: {{image: file}}  # where your columns have other names\n{_OWN_KEYS.get(kind, '')}"
    )
    return {
        f"{name}.yaml": text.encode(),
        "rows.jsonl": b"".join(json_bytes(row) + b"\n" for row in rows),
        "task.schema.json": json_bytes(task_file_schema(registry)),
        **{row["image"]: _picture(number) for number, row in enumerate(rows)},
    }


def _picture(number: int) -> bytes:
    from PIL import Image

    image, stream = Image.new("RGB", (160, 120), "white"), io.BytesIO()
    image.paste(_COLOURS[number], (_left(number), 30, _left(number) + 60, 90))
    image.save(stream, "PNG")
    return stream.getvalue()
