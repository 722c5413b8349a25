"""The rows of the demo tasks."""

import io
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

from vl_tasks.masks import from_array


def read_scenes(path: Path | None, count: int = 50, series: str = "demo") -> Iterator[dict[str, object]]:
    """Drawn scenes, with the columns of every demo task. It reads no file."""
    import numpy

    from vl_harness_builtin.datasets.scenes import COLOURS, FORMS, describe, make_scene

    for index in range(count):
        scene = make_scene(series, index)
        first, second = scene.shapes
        png = io.BytesIO()
        scene.image.save(png, "PNG")
        absent_colours = [colour for colour in COLOURS if colour not in (first.colour, second.colour)]
        other_forms = [form for form in FORMS if form != second.form]
        yield {
            "image": {"bytes": png.getvalue(), "path": f"{series}_{index}.png"},
            "width": scene.size[0],
            "height": scene.size[1],
            "caption": scene.caption,
            "colour_foil": describe(f"{absent_colours[index % 2]} {first.form}", second.name),
            "shape_foil": describe(first.name, f"{second.colour} {other_forms[index % 2]}"),
            "label": list(combinations(sorted(COLOURS), 2)).index((first.colour, second.colour)),
            "classes": [f"{a} shape and a {b} shape" for a, b in combinations(sorted(COLOURS), 2)],
            "references": [scene.caption, describe(second.name, first.name)],
            "categories": [{"id": number, "name": form} for number, form in enumerate(FORMS, 1)],
            "objects": [
                {
                    "name": shape.name,
                    "category_id": FORMS.index(shape.form) + 1,
                    "bbox": [*shape.box[:2], shape.box[2] - shape.box[0], shape.box[3] - shape.box[1]],
                    "segmentation": from_array(numpy.asarray(shape.mask(scene.size))),
                }
                for shape in scene.shapes
            ],
        }
