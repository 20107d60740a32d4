"""The kinds of argument that tools take, as models and people really write them."""

from collections.abc import Callable
from datetime import date
from difflib import get_close_matches
from functools import partial
from typing import Annotated, Any, Self, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from sekisho.core.calendar import parse_day
from sekisho.core.errors import Invalid
from sekisho.insights.scopes import Source, parse_account, parse_number, tidy
from sekisho.insights.sources.exchange import Json

_MOST_FAULTS = 5


def parsed_by(parse: Callable[[str], object]) -> BeforeValidator:
    """Parses text and whole numbers, and leaves anything else for its type to refuse."""
    return BeforeValidator(lambda value: parse(str(value)) if type(value) in (str, int) else value)


def _split(value: object) -> object:
    return [part for part in value.split(",") if part.strip()] if isinstance(value, str) else value


TIDY = parsed_by(tidy)
COMMAS = BeforeValidator(_split)

InstagramAccount: TypeAlias = Annotated[
    str,
    Field(description="An Instagram account id from list_accounts."),
    parsed_by(partial(parse_account, Source.INSTAGRAM)),
]
AdAccount: TypeAlias = Annotated[
    str,
    Field(description="An ad account id from list_accounts, such as act_123."),
    parsed_by(partial(parse_account, Source.META_ADS)),
]
Property: TypeAlias = Annotated[
    str,
    Field(description="A GA4 property id from list_accounts."),
    parsed_by(partial(parse_account, Source.GA4)),
]
ObjectId: TypeAlias = Annotated[str, parsed_by(parse_number)]
Day: TypeAlias = Annotated[date, Field(strict=True), parsed_by(parse_day)]

# No dot, brace or bracket: Meta's field expansion could reach other objects through them.
MetaName: TypeAlias = Annotated[str, Field(pattern=r"^[a-z0-9_]{1,80}$"), TIDY]
MetaNames: TypeAlias = Annotated[list[MetaName], COMMAS]


def _plain_schema(schema: Json) -> None:
    """An optional argument is simply left out: some clients stumble on `anyOf` with null."""
    schema.pop("title", None)
    for member in schema["properties"].values():
        member.pop("title", None)
        if member.get("default", "") is None:
            del member["default"]
            member |= member.pop("anyOf")[0]


class Arguments(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        json_schema_extra=_plain_schema,
        defer_build=True,  # a cold start builds only the tool that it was started for
    )

    @classmethod
    def parse(cls, given: Json) -> Self:
        if unknown := given.keys() - cls.model_fields.keys():
            name = min(unknown)[:60]
            near = get_close_matches(name.lower(), cls.model_fields, 1)
            hint = f"; did you mean {near[0]}?" if near else "."
            known = ", ".join(cls.model_fields)
            raise Invalid(f"there is no argument {name!r}{hint} The arguments are {known}")
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise Invalid("; ".join(map(_fault, error.errors()[:_MOST_FAULTS]))) from None


class Paged(Arguments):
    cursor: str | None = Field(
        None, description="The next_cursor of the last reply. It remembers the other arguments."
    )


def check_order(since: date | None, until: date | None) -> None:
    if since and until and since > until:
        raise Invalid(f"the range begins on {since}, after its end on {until}")


def _fault(fault: Any) -> str:
    where = ".".join(str(part)[:60] for part in fault["loc"])
    return f"{where}: {fault['msg'].removeprefix('Value error, ')}"
