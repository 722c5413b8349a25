"""Puts made-up rows of the three ScreenSpot tasks on a loopback Hub."""

from support.files import image_bytes
from support.hub import files_of_configs
from support.question_sets import parquet

TASKS = {
    "screenspot": "rootsautomation/ScreenSpot",
    "screenspot_v2": "HongxinLi/ScreenSpot_v2",
    "screenspot_pro": "TIGER-Lab/ScreenSpot-Pro",
}
CELLS = [(platform, kind) for platform in ("mobile", "pc", "web") for kind in ("text", "icon")]


def upstream_rows(task):
    """A text covers its whole screenshot, and an icon next to nothing."""
    for platform, kind in CELLS:
        name = f"{platform}_{kind}.png"
        image = {"bytes": image_bytes(name), "path": None}
        row = {"image": image, "instruction": f"open {kind}"}
        if task == "screenspot_pro":
            box = "[0, 0, 200, 100]" if kind == "text" else "[0, -1, 2, 2]"  # a real box starts at -1
            yield row | {"bbox": box, "img_size": "[200, 100]", "ui_type": kind}
            continue
        side = 1.0 if kind == "text" else 0.02
        yield row | {
            "file_name": name,
            "bbox": [0.0, 0.0, side, side],
            "data_type": kind,
            "data_source": "shop",
        }


def mirror_screenspot(hub):
    for task, repository in TASKS.items():
        content = parquet(list(upstream_rows(task)))
        hub.put_dataset(repository, "a" * 40, files_of_configs({("default", "test"): content}))
