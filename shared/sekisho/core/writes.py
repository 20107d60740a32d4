"""DynamoDB writes as values, to be run alone or in a transaction.

A condition is DynamoDB's own expression. `#state` stands for the attribute of that name, and
`:state` for `values["state"]`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from sekisho.core.items import FORMAT_VERSION, Key, encode

ABSENT = "attribute_not_exists(#pk)"
PRESENT = "attribute_exists(#pk)"

_PLACEHOLDER = re.compile(r"([#:])(\w+)")


@dataclass(frozen=True)
class Write:
    key: Key
    _: KW_ONLY
    when: str = ""
    values: Mapping[str, Any] = field(default_factory=dict)

    def request(self) -> dict[str, Any]:
        return {"Key": encode(self.key._asdict()), **self._expressions()}

    def _expressions(
        self, names: Mapping[str, str] | None = None, values: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        names, values = dict(names or {}), dict(values or {})
        for sigil, word in _PLACEHOLDER.findall(self.when):
            if sigil == "#":
                names[f"#{word}"] = word
            else:
                values[f":{word}"] = self.values[word]
        parts = {
            "ConditionExpression": self.when,
            "ReturnValuesOnConditionCheckFailure": self.when and "ALL_OLD",
            "ExpressionAttributeNames": names,
            "ExpressionAttributeValues": encode(values),
        }
        return {name: part for name, part in parts.items() if part}


@dataclass(frozen=True)
class Put(Write):
    fields: Mapping[str, Any]

    def request(self) -> dict[str, Any]:
        item = {**self.fields, **self.key._asdict(), "v": FORMAT_VERSION}
        return {"Item": encode(item), **self._expressions()}


@dataclass(frozen=True, kw_only=True)
class Update(Write):
    """Creates the item if there is none. `default` sets only attributes that are missing."""

    set: Mapping[str, Any] = field(default_factory=dict)
    default: Mapping[str, Any] = field(default_factory=dict)
    add: Mapping[str, int] = field(default_factory=dict)
    remove: Sequence[str] = ()

    def request(self) -> dict[str, Any]:
        names: dict[str, str] = {}
        values: dict[str, Any] = {}

        def clauses(form: str, changes: Mapping[str, Any]) -> list[str]:
            written = []
            for attribute, value in changes.items():
                alias = f"u{len(names)}"
                names[f"#{alias}"] = attribute
                if ":" in form:
                    values[f":{alias}"] = value
                written.append(form.format(alias))
            return written

        sections = {
            "SET": clauses("#{0} = :{0}", self.set)
            + clauses("#{0} = if_not_exists(#{0}, :{0})", {**self.default, "v": FORMAT_VERSION}),
            "ADD": clauses("#{0} :{0}", self.add),
            "REMOVE": clauses("#{0}", dict.fromkeys(self.remove)),
        }
        expression = " ".join(
            f"{verb} {', '.join(each)}" for verb, each in sections.items() if each
        )
        return {
            "Key": encode(self.key._asdict()),
            "UpdateExpression": expression,
            **self._expressions(names, values),
        }


class Delete(Write):
    pass


class ConditionCheck(Write):
    """Changes nothing, but its condition must hold for the transaction to commit."""
