"""English and Japanese. Templates and errors are in English, and `ja.toml` translates them."""

import re
import tomllib
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache
from pathlib import Path

from babel.dates import format_date, format_skeleton

from sekisho.core.calendar import Calendar, first_day

LANGUAGES = ("en", "ja")


def preferred_language(accept_language: str) -> str:
    """Browsers list languages in order of preference."""
    asked = (each.strip().lower()[:2] for each in accept_language.split(","))
    return next((language for language in asked if language in LANGUAGES), LANGUAGES[0])


@dataclass(frozen=True)
class Words:
    language: str
    calendar: Calendar

    def say(self, text: str, /, **values: object) -> str:
        translated = japanese()["pages"].get(text, text) if self.language == "ja" else text
        return translated.format(**values)

    def explain(self, message: str) -> str:
        """A service's message as a sentence. One that has no translation stays in English."""
        if self.language == "ja":
            return _translated(message)
        begins_with_word = message.partition(" ")[0].isalpha()
        return (message[0].upper() + message[1:] if begins_with_word else message).rstrip(".") + "."

    def day(self, day: date) -> str:
        return format_date(day, "long" if self.language == "ja" else "medium", self.language)

    def short_day(self, day: date) -> str:
        return format_skeleton("MMMd", day, locale=self.language)

    def month(self, month: str) -> str:
        pattern = "y年M月" if self.language == "ja" else "MMMM y"
        return format_date(first_day(month), pattern, self.language)

    def moment(self, instant: datetime | str) -> str:
        at = datetime.fromisoformat(instant) if isinstance(instant, str) else instant
        return f"{at.astimezone(self.calendar.zone):%Y-%m-%d %H:%M:%S}"


@cache
def japanese() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("ja.toml").read_text("utf-8"))


def _translated(message: str) -> str:
    """In the catalogue `{}` stands for any text, which may be a message itself."""
    for english, translation in japanese()["messages"].items():
        if match := re.fullmatch("(.+?)".join(map(re.escape, english.split("{}"))), message):
            return translation.format(*map(_translated, match.groups()))
    return message
