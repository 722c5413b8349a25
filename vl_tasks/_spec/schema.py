"""The keys of a task or group file."""

import typing
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self, TypeVar, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    GetJsonSchemaHandler,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    model_validator,
)

from vl_tasks._base.errors import excerpt, unknown_name
from vl_tasks._base.options import Options
from vl_tasks._spec.document import Document, Key
from vl_tasks._spec.foreign_keys import foreign_key

NAME_PATTERN = r"^\w[\w.+-]*$"


class _Shorthand(BeforeValidator):
    """A shorter way to write a value, which the JSON Schema offers too."""

    def __get_pydantic_json_schema__(self, core: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        full = handler(core)
        return {"anyOf": [full, full.get("items", {"type": "string"})]}


def _shorthand(key: str) -> BeforeValidator:
    return _Shorthand(lambda value: {key: value} if isinstance(value, str) else value)


_one_or_many = _Shorthand(lambda value: value if isinstance(value, list | tuple) else [value])


class _Names(BeforeValidator):
    """A mapping that may be written as one name or a list of them, each of which stands for itself."""

    def __get_pydantic_json_schema__(self, core: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        forms = [handler(core), {"type": "string"}]
        return {"anyOf": [*forms, {"type": "array", "items": {"anyOf": forms}}]}


def _by_name(written: object) -> dict[object, object]:
    named: dict[object, object] = {}
    for item in written if isinstance(written, list | tuple) else [written]:
        if isinstance(item, dict):
            named |= {name: source for name, source in item.items() if source is not None}
        elif isinstance(item, str) and "{{" not in item:
            named[item] = item
        elif item is not None:
            raise ValueError("expected columns, or names with templates as in {NAME: TEMPLATE}")
    return named


class Source(Options):
    """Where a file or folder is."""

    path: Annotated[str, AfterValidator(lambda path: path.replace("\\", "/"))] | None = None
    file: str | None = None
    member: str | None = None
    revision: str | None = None
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None = None
    local: str | None = None
    manual: str | None = None


class MediaRoot(Source):
    """Where the images or videos lie whose names fit `match`."""

    match: str = "*"


class Join(Options):
    """Another config of the dataset. A row gets the other columns of the row there whose `key` equals its `column`."""

    name: str
    column: str
    key: str = "id"


class Dataset(Source):
    """Where a task's rows are, and how they are read."""

    name: str | Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """The config, or several whose rows follow one another."""
    join: Join | None = None
    split: str | None = None
    format: str | None = None
    options: dict[str, object] = {}
    files: dict[str, Annotated[Source, _shorthand("path")]] = {}
    unnest: Annotated[tuple[str, ...], _one_or_many] = ()
    filter: str | None = None
    rows: PositiveInt | None = None
    media_root: Annotated[tuple[Annotated[MediaRoot, _shorthand("path")], ...], _one_or_many] = ()

    @model_validator(mode="before")
    @classmethod
    def _null_is_the_default(cls, written: object) -> object:
        """Whoever points a task at other rows need not know which keys there are to remove."""
        if not isinstance(written, dict):
            return written
        empty: dict[str, object] = {"options": {}, "files": {}, "unnest": (), "media_root": ()}
        return {key: empty.get(key) if value is None else value for key, value in written.items()}


Columns = dict[str, str | list[str]]


class Layout(Options):
    """The training rows, or another form in which users keep the task's rows under `--data_dir`."""

    dataset: Annotated[Dataset, _shorthand("path")]
    columns: Columns = {}


class FewShot(Options):
    """Solved rows that come before each question, as earlier turns."""

    n: NonNegativeInt
    dataset: Annotated[Dataset, _shorthand("path")] | None = None
    """Without a place of its own it is another split or filter of the task's dataset."""
    columns: Columns = {}
    reply: str | None = None
    """A template of an example's answer, in place of the kind's own. It may use the targets."""


class Decoding(Options):
    """How text is generated. Settings that are left out stay as the model has them."""

    max_new_tokens: PositiveInt | None = None
    min_new_tokens: int | None = None
    num_beams: PositiveInt | None = None
    length_penalty: float | None = None
    early_stopping: bool | None = None
    no_repeat_ngram_size: int | None = None
    repetition_penalty: float | None = None
    do_sample: bool | None = None
    temperature: Annotated[float, Field(ge=0)] | None = None
    top_k: int | None = None
    top_p: float | None = None
    until: Annotated[list[Annotated[str, Field(min_length=1)]], _one_or_many] | None = None

    @model_validator(mode="after")
    def _sampling_is_explicit(self) -> Self:
        if self.do_sample and self.temperature == 0:
            raise ValueError("do_sample needs a temperature above 0")
        if not self.do_sample and (self.temperature or self.top_k or self.top_p not in (None, 1)):
            raise ValueError("temperature, top_k and top_p need do_sample=true")
        return self

    def settings(self, seed: int) -> dict[str, Any]:
        """As the model gets them. The seed is part of a request only where it matters."""
        unused = set() if self.do_sample else {"temperature", "top_k", "top_p"}
        settings = self.model_dump(exclude_none=True, exclude={"until", *unused})
        return settings | ({"seed": seed} if self.do_sample else {})


class ParserChoice(Options):
    """A parser by name, with its options."""

    name: str
    options: dict[str, object] = {}


class Reference(Options):
    """A model's published scores on a task."""

    model: str
    scores: dict[str, float]
    source: str
    task_args: dict[str, object] = {}
    """What a run has to override to follow that source's protocol."""


Templates = Annotated[dict[str, str], _shorthand("default")]


class PromptSet(Options):
    """A way to ask a task's questions: a prompt, and what goes with it."""

    prompt: Templates
    system: str | None = None
    reply_start: str | None = None
    generation: Decoding | None = None


PromptSets = dict[str, Annotated[PromptSet, _shorthand("prompt")]]


class PromptChoice(Options):
    """The keys of a task file that decide its prompt set."""

    prompt_sets: PromptSets = {}
    prompt_set: str | None = None


def _as_grader_name(name: str) -> str:
    """A task file may come from anyone, so it cannot say where a model is served, and so where a key is sent."""
    if "//" in name or "@" in name:
        raise ValueError("expected PLUGIN:NAME without an address, which only --grader_args can give")
    return name


class TaskSpec(Options):
    """The keys that a task file has, whatever its kind."""

    task: Annotated[str, Field(pattern=NAME_PATTERN)]
    kind: str
    dataset: Annotated[Dataset, _shorthand("path")]
    columns: Columns = {}
    translations: str | None = None
    train: Layout | None = None
    local_layouts: tuple[Layout, ...] = ()
    prompt: Templates = {}
    prompt_sets: PromptSets = {}
    prompt_set: str | None = None
    system: str | None = None
    reply_start: str | None = None
    fewshot: FewShot | None = None
    parser: Annotated[ParserChoice, _shorthand("name")] | None = None
    grader: Annotated[str, AfterValidator(_as_grader_name)] | None = None
    generation: Decoding = Decoding()
    metrics: Annotated[tuple[str, ...], _one_or_many, Field(min_length=1)] | None = None
    group_by: Annotated[dict[str, Annotated[str, Field(min_length=1)]], _Names(_by_name)] = {}
    predict_only: bool = False
    version: int | str = 0
    description: str = ""
    citation: str | None = None
    license: str | None = None
    published: tuple[Reference, ...] = ()


CONVERSATION_KEYS = ("system", "reply_start", "fewshot")
YIELDING_KEYS = (*CONVERSATION_KEYS, "group_by", "prompt_sets", "prompt_set", "grader")
"""General keys that came after the first release. A kind that has an option of such a name keeps it."""


class GroupSpec(Options):
    """The keys of a group file."""

    group: Annotated[str, Field(pattern=NAME_PATTERN)]
    tasks: Annotated[tuple[str, ...], Field(min_length=1)]
    aggregate: Literal["mean", "weighted_mean", "none"]
    also_report: tuple[str, ...] = ()
    skip_unsupported: bool = False
    description: str = ""
    published: tuple[Reference, ...] = ()


Schema = TypeVar("Schema", bound=BaseModel)

_HINTS = {"aggregate": " State how the members combine: mean, weighted_mean (by rows) or none."}


def validate(schema: type[Schema], document: Document, also_known: tuple[str, ...] = ()) -> Schema:
    """The document as that schema, or else an error that names the file, the line and the key.

    `also_known` are top-level keys that are checked elsewhere, so that they can be suggested.
    """
    try:
        return schema.model_validate(document.data)
    except ValidationError as failure:
        # A misspelt key also shows up as a missing one; the misspelling is the more useful report.
        problem = min(failure.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    key = _written_part(problem["loc"], document.data)
    if problem["type"] == "extra_forbidden":
        *parents, name = problem["loc"]
        known = [*_schema_at(schema, tuple(parents)).model_fields, *(() if parents else also_known)]
        raise document.error(key, foreign_key(name, key[:-1]) or unknown_name("key", name, known))
    if problem["type"] == "missing":
        *parents, name = problem["loc"]
        hint = _HINTS.get(str(name)) or _choices_of(_schema_at(schema, tuple(parents)), str(name))
        raise document.error(key, f"the key '{name}' is missing.{hint}")
    reason = problem["msg"].removeprefix("Value error, ").replace("a valid tuple", "a list")
    raise document.error(key, f"{reason}, not {excerpt(problem['input'])}.")


def _choices_of(schema: type[BaseModel], name: str) -> str:
    """A sentence with the values of a key that takes only a few."""
    annotation = schema.model_fields[name].annotation if name in schema.model_fields else None
    if get_origin(annotation) is not Literal:
        return ""
    return f" It takes one of: {', '.join(map(str, get_args(annotation)))}."


def _written_part(location: Key, data: Any) -> Key:
    """Pydantic's location, less the steps that shorthands and unions add."""
    written: list[str | int] = []
    for step in location:
        in_list = isinstance(data, list) and isinstance(step, int)
        if in_list or (isinstance(data, dict) and step in data):
            written.append(step)
            data = data[step]
    return tuple(written)


def _schema_at(schema: type[BaseModel], location: Key) -> type[BaseModel]:
    for step in location:
        if isinstance(step, str) and step in schema.model_fields:
            schema = next(_models_in(schema.model_fields[step].annotation), schema)
    return schema


def _models_in(annotation: object) -> Iterator[type[BaseModel]]:
    if typing.get_origin(annotation) is None and isinstance(annotation, type):
        if issubclass(annotation, BaseModel):
            yield annotation
    else:
        for argument in typing.get_args(annotation):
            yield from _models_in(argument)
