"""A function's environment variables, read as typed values."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

from sekisho.core.errors import Unavailable
from sekisho.core.money import parse_yen


@dataclass(frozen=True, slots=True)
class Settings:
    """Defaults and allowed values are in `template.yaml`, and only there."""

    variables: Mapping[str, str]

    def text(self, name: str) -> str:
        if name not in self.variables:
            raise Unavailable(f"the setting {name} is missing from this function's environment")
        return self.variables[name]

    def optional(self, name: str) -> str:
        return self.variables.get(name, "")

    def flag(self, name: str) -> bool:
        return self.optional(name) == "true"

    def integer(self, name: str) -> int:
        return int(self.text(name))

    def decimal(self, name: str) -> Decimal:
        return Decimal(self.text(name))

    def micro_yen(self, name: str) -> int:
        return parse_yen(self.text(name))
