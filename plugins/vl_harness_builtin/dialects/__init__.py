"""The built-in dialects: how each family of models is asked, and how its coordinates are read and written."""

from vl_harness_builtin.dialects import boxes, florence2, writers
from vl_harness_builtin.dialects.prompts import PROMPTS, Y_FIRST_PROMPTS
from vl_harness_builtin.dialects.writers import Numbers
from vl_tasks.model import Dialect

DIALECTS = {
    "default": Dialect(parser=boxes.unit, prompts=PROMPTS["default"], write=Numbers(scale=1)),
    "xyxy_pixels": Dialect(parser=boxes.pixels, write=Numbers(scale=None)),
    "xyxy_1000": Dialect(parser=boxes.per_mille, write=Numbers(scale=1000)),
    "florence2": Dialect(parser=florence2.parse, prompts=PROMPTS["florence2"], write=writers.florence2),
    "qwen2_vl": Dialect(
        parser=boxes.per_mille,
        prompts=PROMPTS["qwen2_vl"],
        write=Numbers(scale=1000, lone_box="({},{}),({},{})"),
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
        write=Numbers(scale=1000, is_y_first=True, key="box_2d", is_label_first=False),
    ),
    "paligemma": Dialect(parser=boxes.paligemma, prompts=PROMPTS["paligemma"], write=writers.paligemma),
    "kosmos2": Dialect(parser=boxes.kosmos2, prompts=PROMPTS["kosmos2"], write=writers.kosmos2),
}
