"""Reading a partner's file, and naming every mistake in it without quoting a secret."""

import difflib
import tomllib
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from sekisho.core.errors import Invalid
from sekisho.feed.partner import Partner

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

MAX_FILE_BYTES = 100_000


def read_partner(path: Path) -> Partner:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise Invalid(f"{path} is larger than {MAX_FILE_BYTES:,} bytes")
        return Partner.model_validate(
            tomllib.loads(content.decode("utf-8-sig"), parse_float=Decimal)
        )
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Invalid(f"{path} is not UTF-8; save it with that encoding") from None
    except tomllib.TOMLDecodeError as error:
        raise Invalid(f"{path} is not valid TOML: {error}") from None
    except RecursionError:
        raise Invalid(f"{path} is nested too deeply") from None
    except ValidationError as error:
        mistakes = [f"  {each}" for each in mistakes_in(error)]
        count = "1 mistake" if len(mistakes) == 1 else f"{len(mistakes)} mistakes"
        raise Invalid("\n".join([f"{path} has {count}:", *mistakes])) from None


def mistakes_in(error: ValidationError) -> list[str]:
    return [_mistake(each) for each in error.errors()]


def _mistake(error: "ErrorDetails") -> str:
    place = ".".join(str(step) for step in error["loc"] if step != "[key]")
    match error["type"]:
        case "missing":
            return f"{place}: is missing"
        case "extra_forbidden":
            return f"{place}: is not a setting here{_hint(error)}"
        case "string_pattern_mismatch" if place == "name":
            return "name: must be 1 to 63 letters, digits, - or _"
        case "model_type" | "dict_type":
            return f"{place}: must be a table, written [{place}]"
    return f"{place}: {error['msg'].removeprefix('Value error, ').replace('Input should', 'must')}"


def _hint(error: "ErrorDetails") -> str:
    *parents, key = map(str, error["loc"])
    if isinstance(error["input"], dict):  # the key is part of a heading
        if not parents and key == "model":
            return "; did you mean models?"
        if parents[:1] == ["models"] and key[:1].isdigit():
            return f'; a name with a dot needs quotes, as in [models."{parents[-1]}.{key}"]'
    schema = Partner.model_json_schema()
    tables = [schema, *schema["$defs"].values()]
    known = {name for table in tables for name in table.get("properties", ())}
    if key in known:
        return "; it belongs under another heading"
    close = difflib.get_close_matches(key.lower(), sorted(known), n=1)
    return f"; did you mean {close[0]}?" if close else ""
