"""The built-in dialects: how each family of models is asked, and how its coordinates are read."""

from vl_harness_builtin.dialects import boxes, florence2
from vl_harness_builtin.dialects.prompts import PROMPTS, Y_FIRST_PROMPTS
from vl_tasks.model import Dialect

DIALECTS = {
    "default": Dialect(parser=boxes.unit, prompts=PROMPTS["default"]),
    "xyxy_pixels": Dialect(parser=boxes.pixels),
    "xyxy_1000": Dialect(parser=boxes.per_mille),
    "florence2": Dialect(parser=florence2.parse, prompts=PROMPTS["florence2"]),
    "qwen2_vl": Dialect(parser=boxes.per_mille, prompts=PROMPTS["qwen2_vl"]),
    "qwen2_5_vl": Dialect(parser=boxes.input_pixels, prompts=PROMPTS["qwen2_5_vl"]),
    "qwen3_vl": Dialect(parser=boxes.per_mille, prompts=PROMPTS["qwen3_vl"]),
    "internvl": Dialect(parser=boxes.per_mille, prompts=PROMPTS["internvl"]),
    "gemini": Dialect(parser=boxes.y_first, general_prompts=Y_FIRST_PROMPTS),
    "paligemma": Dialect(parser=boxes.paligemma, prompts=PROMPTS["paligemma"]),
    "kosmos2": Dialect(parser=boxes.kosmos2, prompts=PROMPTS["kosmos2"]),
}
