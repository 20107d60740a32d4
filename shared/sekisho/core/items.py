"""DynamoDB items as plain values. Numbers are integers, and every item has a format version."""

import base64
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar

import msgspec

from sekisho.core.errors import Unavailable

FORMAT_VERSION = 1

Item: TypeAlias = dict[str, Any]
Model = TypeVar("Model")


class Key(NamedTuple):
    """Every table has these two keys. An index named `x` has `x_pk` and `x_sk`."""

    pk: str
    sk: str = "-"


def key_of(item: Item) -> Key:
    return Key(item["pk"], item["sk"])


def just_after(sort_key: str) -> str:
    """Where a query goes on from: "!" sorts before every character that our keys contain."""
    return f"{sort_key}!"


def to_item(model: object) -> Item:
    """The fields of a Struct or dataclass."""
    fields: Item = msgspec.to_builtins(model, builtin_types=(bytes,), str_keys=True)
    return fields


def from_item(item: Item, model: type[Model]) -> Model:
    """A Struct or dataclass from its fields. Keys and other attributes are ignored."""
    return msgspec.convert(item, model, builtin_types=(bytes,), str_keys=True)


def encode(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _encode(value) for name, value in fields.items()}


def decode(stored: Mapping[str, Any]) -> Item:
    item = {name: _decode(value) for name, value in stored.items()}
    if item.get("v", FORMAT_VERSION) > FORMAT_VERSION:
        raise Unavailable(
            f"an item has format {item['v']}, from a newer Sekisho; upgrade to read it"
        )
    return item


def _encode(value: object) -> dict[str, Any]:
    # boto3's serializer would do, but it reads numbers back as Decimal and costs an import.
    match value:
        case str():
            return {"S": value}
        case bool():
            return {"BOOL": value}
        case int():
            return {"N": str(value)}
        case None:
            return {"NULL": True}
        case bytes():
            return {"B": value}
        case Mapping():
            return {"M": encode(value)}
        case list() | tuple():
            return {"L": [_encode(element) for element in value]}
    raise TypeError(f"a {type(value).__name__} cannot be stored; use an integer or text")


def _decode(stored: Mapping[str, Any]) -> Any:
    if "S" in stored:  # most values are text, and a scan decodes millions
        return stored["S"]
    ((kind, value),) = stored.items()
    match kind:
        case "N":
            return int(value)
        case "B" if isinstance(value, str):
            return base64.b64decode(value)
        case "NULL":
            return None
        case "M":
            return {name: _decode(element) for name, element in value.items()}
        case "L":
            return [_decode(element) for element in value]
    return value
