"""What a kind of task implements, what it is handed, and the converters of its columns."""

from vl_tasks._base.options import Options
from vl_tasks._interfaces.columns import (
    Column,
    as_filled_text,
    as_four_numbers,
    as_id,
    as_names,
    as_number,
    as_numbers,
    as_records,
    as_side,
    as_text,
    as_texts,
    as_whole_number,
    from_json_text,
)
from vl_tasks._interfaces.generation import GenerationKind, user_turn
from vl_tasks._interfaces.kind import Kind
from vl_tasks._interfaces.rows import Answer, Inference, Parse, Prediction, SampleLine
from vl_tasks._interfaces.setup import ProcessGroup, Setup, Training
from vl_tasks._interfaces.views import Picture, Skeleton

__all__ = [
    "Answer",
    "Column",
    "GenerationKind",
    "Inference",
    "Kind",
    "Options",
    "Parse",
    "Picture",
    "Prediction",
    "ProcessGroup",
    "SampleLine",
    "Setup",
    "Skeleton",
    "Training",
    "as_filled_text",
    "as_four_numbers",
    "as_id",
    "as_names",
    "as_number",
    "as_numbers",
    "as_records",
    "as_side",
    "as_text",
    "as_texts",
    "as_whole_number",
    "from_json_text",
    "user_turn",
]
