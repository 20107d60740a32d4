"""Market view: asking for the answer that a consumer in one country would want.

Countries, languages and currencies come from CLDR, through Babel.
"""

import re
import unicodedata
from functools import cache

import msgspec
from babel import Locale
from babel.core import get_global, parse_locale
from babel.languages import get_official_languages, get_territory_language_info
from babel.numbers import get_territory_currencies

from sekisho.core.errors import Invalid

_LONGEST_NAME = 100
_NAMING_LOCALES = ("en", "ja")
# CLDR also names groupings and placeholders, which have no consumers of their own.
_NOT_COUNTRIES = frozenset({"EU", "EZ", "QO", "UN", "XA", "XB", "ZZ"})
# Everyday names that CLDR keeps as variants, which Babel leaves out.
_OTHER_NAMES = {
    "Burma": "MM",
    "Cabo Verde": "CV",
    "Czech Republic": "CZ",
    "Democratic Republic of the Congo": "CD",
    "East Timor": "TL",
    "Great Britain": "GB",
    "Hong Kong": "HK",
    "Ivory Coast": "CI",
    "Korea": "KR",
    "Macao": "MO",
    "Macau": "MO",
    "Myanmar": "MM",
    "Palestine": "PS",
    "Republic of Korea": "KR",
    "Republic of the Congo": "CG",
    "Russian Federation": "RU",
    "Turkey": "TR",
    "UAE": "AE",
    "United States of America": "US",
    "アメリカ": "US",
    "米国": "US",
    "英国": "GB",
    "香港": "HK",
}


class UnknownRegion(Invalid):
    pass


class Market(msgspec.Struct, frozen=True):
    region: str = ""  # ISO 3166-1 alpha-2
    language: str = ""  # BCP 47

    @property
    def applied(self) -> bool:
        """Whether this is a market view. A language alone is not."""
        return bool(self.region)

    def instruction(self) -> str:
        sentences = []
        if self.region:
            country = _english().territories[self.region]
            currencies = " or ".join(get_territory_currencies(self.region)) or "local currency"
            sentences.append(
                f"Answer as you would for a consumer who lives in {country} ({self.region}), "
                "with the brands, sales channels and prices available there. "
                f"Give prices in {currencies}."
            )
        if self.language:
            sentences.append(f"Write the answer in {_language_name(self.language)}.")
        return " ".join(sentences)


def market_for(region: str | None, language: str | None) -> Market:
    """From a task's own words. Raises `UnknownRegion`, or `Invalid` for an unknown language."""
    region, language = _tidied(region), _tidied(language)
    country, implied = _country(region) if region else ("", "")
    if not language:
        return Market(country, implied)
    if _is_country_code_as_language(language, country):
        raise Invalid(f"{language[:40]!r} is the country's code; write the language's code or name")
    if not (tag := _language_tag(language) or _languages().get(_folded(language))):
        raise Invalid(f"{language[:40]!r} is not a language; write it like th, pt-BR or Thai")
    return Market(country, tag)


def _country(text: str) -> tuple[str, str]:
    """The country, and the language to use there unless the task names one."""
    if country := _countries().get(_folded(text)):
        return country, _local_language(country)
    tag = _language_tag(text)
    country = _countries().get(_territory(tag).lower()) if tag else None
    if country and not (_is_province(text, country) or _is_country_code_as_language(text, country)):
        return country, tag
    raise UnknownRegion(f"{text[:40]!r} is not a country; write it like TH, th-TH or Thailand")


def _is_country_code_as_language(text: str, country: str) -> bool:
    """Such as `kr` for Korean, which would get an answer in Kanuri."""
    code = _first_subtag(text)
    return len(code) == 2 and _countries().get(code) == country and not _is_spoken(code, country)


def _is_province(text: str, country: str) -> bool:
    """Their codes look like locales: DE-BY is Bavaria, not German as it is spoken in Belarus."""
    code = _first_subtag(text)
    return text.isupper() and code in _countries() and not _is_spoken(code, country)


def _is_spoken(language: str, country: str) -> bool:
    return language in map(_first_subtag, get_territory_language_info(country))


def _first_subtag(tag: str) -> str:
    return re.split("[-_]", tag.lower())[0]


def _local_language(country: str) -> str:
    """The most widely used official language, or else the country's likeliest one."""
    likeliest = _first_subtag(get_global("likely_subtags").get(f"und_{country}", "en"))
    official = get_official_languages(country, de_facto=True)
    # Where a language is official in two scripts, the plain tag is the usual one.
    plain = (each for each in official if "_" not in each or _first_subtag(each) not in official)
    return next(tag for each in (*plain, likeliest, "en") if (tag := _language_tag(each)))


def _language_tag(text: str) -> str:
    """The usual spelling of a tag such as `zh_hant_tw`, or "" if it names no known language."""
    try:
        language, territory, script, *_ = parse_locale(text.replace("-", "_"))
    except ValueError:
        return ""
    if language not in _english().languages:
        language = get_global("language_aliases").get(language, "")
    if language not in _english().languages or language in ("und", "zxx", "mul"):
        return ""
    if script and script not in _english().scripts:
        return ""
    if territory and territory not in _english().territories:
        territory = _countries().get(territory.lower())
        if not territory:
            return ""
    return "-".join(filter(None, (language, script, territory))).replace("_", "-")


def _territory(tag: str) -> str:
    return parse_locale(tag, sep="-")[1] or ""


def _language_name(tag: str) -> str:
    language, territory, script, *_ = parse_locale(tag, sep="-")
    details = [_english().scripts.get(script), _english().territories.get(territory)]
    name, detail = _english().languages[language], ", ".join(filter(None, details))
    return f"{name} ({detail})" if detail else str(name)


@cache
def _countries() -> dict[str, str]:
    """Alpha-2 codes by folded name or code."""
    codes = set(filter(str.isalpha, map(str, _english().territories))) - _NOT_COUNTRIES
    aliases = get_global("territory_aliases")  # alpha-3 and numeric codes, and UK
    names: dict[object, object] = {alias: now[0] for alias, now in aliases.items() if len(now) == 1}
    for locale in _NAMING_LOCALES:
        names |= {name: code for code, name in Locale(locale).territories.items()}
    names |= _OTHER_NAMES | {code: code for code in codes}
    return {_folded(str(name)): str(code) for name, code in names.items() if code in codes}


@cache
def _languages() -> dict[str, str]:
    return {
        _folded(name): tag
        for locale in _NAMING_LOCALES
        for code, name in Locale(locale).languages.items()
        if (tag := _language_tag(code))
    }


@cache
def _english() -> Locale:
    return Locale("en")


def _tidied(text: str | None) -> str:
    return unicodedata.normalize("NFKC", (text or "").strip()[:_LONGEST_NAME])


def _folded(name: str) -> str:
    """Without case, accents, spaces or punctuation, and with Saint as St. Kana keep their marks."""
    plain = unicodedata.normalize("NFKD", name.casefold().replace("&", "and"))
    plain = re.sub(r"^the |(?<=^s)ain(?=t )", "", plain)
    return re.sub(r"[^\w\u3099\u309a]|_", "", plain)
