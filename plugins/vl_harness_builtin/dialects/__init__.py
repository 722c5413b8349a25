"""The built-in dialects: how each family of models is asked, and how its coordinates are read and written."""

from vl_harness_builtin.dialects import boxes, florence2, molmo, writers
from vl_harness_builtin.dialects.prompts import MOLMO_PROMPTS, PROMPTS, Y_FIRST_PROMPTS, plain_point_prompts
from vl_harness_builtin.dialects.writers import Numbers
from vl_tasks.model import Dialect

DIALECTS = {
    "default": Dialect(
        parser=boxes.unit,
        prompts=PROMPTS["default"],
        general_prompts=plain_point_prompts(),
        write=Numbers(scale=1),
    ),
    "xyxy_pixels": Dialect(
        parser=boxes.pixels, general_prompts=plain_point_prompts(", in pixels"), write=Numbers(scale=None)
    ),
    "xyxy_1000": Dialect(
        parser=boxes.per_mille,
        general_prompts=plain_point_prompts(", with coordinates from 0 to 1000"),
        write=Numbers(scale=1000),
    ),
    "florence2": Dialect(parser=florence2.parse, prompts=PROMPTS["florence2"], write=writers.florence2),
    "qwen2_vl": Dialect(
        parser=boxes.per_mille,
        prompts=PROMPTS["qwen2_vl"],
        write=Numbers(scale=1000, lone_box="({},{}),({},{})", lone_point="({},{})"),
    ),
    # It cannot be written: the size of the resized input is known only once the model has answered.
    "qwen2_5_vl": Dialect(parser=boxes.input_pixels, prompts=PROMPTS["qwen2_5_vl"]),
    "qwen3_vl": Dialect(
        parser=boxes.per_mille, prompts=PROMPTS["qwen3_vl"], write=Numbers(scale=1000, is_label_first=False)
    ),
    "internvl": Dialect(
        parser=boxes.per_mille,
        prompts=PROMPTS["internvl"],
        write=Numbers(scale=1000, lone_box="[[{}, {}, {}, {}]]"),
    ),
    "gemini": Dialect(
        parser=boxes.y_first,
        general_prompts=Y_FIRST_PROMPTS,
        write=Numbers(scale=1000, is_y_first=True, key="box_2d", point_key="point", is_label_first=False),
    ),
    "paligemma": Dialect(parser=boxes.paligemma, prompts=PROMPTS["paligemma"], write=writers.paligemma),
    "kosmos2": Dialect(parser=boxes.kosmos2, prompts=PROMPTS["kosmos2"], write=writers.kosmos2),
    # Only `general_prompts` from here on: with `prompts`, built-in tasks would prefer it to a plugin's of its name.
    "molmo": Dialect(parser=molmo.percentages, general_prompts=MOLMO_PROMPTS, write=molmo.write_percentages),
    "molmo2": Dialect(parser=molmo.coords, general_prompts=MOLMO_PROMPTS, write=molmo.write_coords),
}
