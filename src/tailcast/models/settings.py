"""Settings that are stored as JSON, and checked when they are made or read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tailcast.errors import InputError
from tailcast.sources.field import Statistic

# Omitted if None, so that a model without statistics keeps its settings_sha256.
OptionalStatistic = Annotated[Statistic | None, Field(exclude_if=lambda value: value is None)]
Count = Annotated[int, Field(gt=0, le=2**16)]
Positive = Annotated[float, Field(gt=0)]


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def but(self, **changes: object) -> Self:
        """A checked copy with other values."""
        return self.model_validate({**dict(self), **changes})


def first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
    return f"{'.'.join(map(str, fault['loc']))} {cause}".strip()


@contextmanager
def options_checked() -> Iterator[None]:
    """For designing a model from a user's options."""
    try:
        yield
    except ValidationError as error:
        raise InputError(f"The model cannot be built: {first_fault(error)}.") from None
