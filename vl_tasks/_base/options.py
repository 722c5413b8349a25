"""The base of everything that is configured by keys."""

from pydantic import BaseModel, ConfigDict


class Options(BaseModel):
    """A frozen pydantic model that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)
