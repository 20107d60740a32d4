"""Which page a path names. Servers disagree on that, and a crawler may choose the spelling."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from urllib.parse import quote, unquote

ROBOTS = "/robots.txt"

_SITEMAP = r"(?:[\w.-]*[_-])?sitemap[\w.-]*\.xml(?:\.gz)?"
_FREE = re.compile(
    rf"/(?:robots\.txt|security\.txt|sitemap\.txt|{_SITEMAP}|sitemaps?/[\w/-]+\.xml(?:\.gz)?"
    r"|\.well-known/.*)"
)
_SITEMAP_NAME = re.compile(_SITEMAP)
# What one server takes for a letter of a name and another for punctuation.
_DISPUTED = re.compile(r"[%;\\?#\x00-\x1f]|[. ](?:/|$)|//")
_DISPUTED_ESCAPE = re.compile(r"%(2f|5c|25|3b|3f|23|00)", re.IGNORECASE)
_INDEX = re.compile(r"(?<=/)index\.\w+$")


def free_spelling(path: str) -> str | None:
    """If `path` names a file that is always free, a spelling that can name nothing else."""
    plain = _resolved(_merged(unquote(path)))
    if not _FREE.fullmatch(plain) or _DISPUTED.search(plain):
        return None
    return quote(plain) if _DISPUTED.search(_decoded(path)) else path


def named_like_a_sitemap(path: str) -> bool:
    return bool(_SITEMAP_NAME.fullmatch(path.rpartition("/")[2]))


def readings(path: str) -> set[str]:
    """Every path that some server would take `path` for."""
    found = {literal := _decoded(path)}
    if _DISPUTED.search(literal):
        for quirk in _SERVER_QUIRKS:
            found |= {quirk(reading) for reading in found}
    return found


def aliases(reading: str) -> set[str]:
    """Other names that many servers give to the same page."""
    stem = _INDEX.sub("", reading).rstrip("/")
    return {stem or "/", f"{stem}/", f"{stem}/index.html", f"{stem}.html", reading}


def first_match(
    patterns: Iterable[str], names: Collection[str], *, any_case: bool = False
) -> int | None:
    """The place of the first pattern that matches any of `names`.

    As in robots.txt, a pattern is a prefix, `*` is anything, and a final `$` is the end.
    """
    texts = {name.casefold() for name in names} if any_case else names
    for place, pattern in enumerate(patterns):
        first, middle, last = _pieces(pattern, any_case)
        for text in texts:
            if text.startswith(first) and _rest_matches(text, len(first), middle, last):
                return place
    return None


def _rest_matches(text: str, at: int, middle: list[str], last: str | None) -> bool:
    if last is None:
        return at == len(text)
    for piece in middle:  # the leftmost place is always the best, so nothing is tried twice
        if (at := text.find(piece, at)) < 0:
            return False
        at += len(piece)
    return text.endswith(last, at)


@lru_cache(maxsize=16_384)
def _pieces(pattern: str, any_case: bool) -> tuple[str, list[str], str | None]:
    whole = pattern.removesuffix("$") if pattern.endswith("$") else f"{pattern}*"
    first, *rest = (
        _decoded(piece).casefold() if any_case else _decoded(piece) for piece in whole.split("*")
    )
    return first, rest[:-1], rest[-1] if rest else None


def _decoded(path: str) -> str:
    """Without the escapes on whose meaning all servers agree."""
    kept = _DISPUTED_ESCAPE.sub(lambda escape: f"%25{escape[1].upper()}", path)
    return unicodedata.normalize("NFC", unquote(kept))


def _merged(path: str) -> str:
    return re.sub(r"//+", "/", path)


def _resolved(path: str) -> str:
    segments = path.split("/")[1:]
    kept: list[str] = []
    for segment in segments:
        if segment == "..":
            del kept[-1:]
        elif segment != ".":
            kept.append(segment)
    if segments[-1:] in (["."], [".."]):
        kept.append("")
    return "/" + "/".join(kept)


def _without_parameters(path: str) -> str:
    return re.sub(r";[^/]*", "", path)


def _trimmed(path: str) -> str:
    return "/".join(segment.rstrip(". ") for segment in path.split("/"))


# Each is a step that some servers take and others do not, in the order in which they take them.
_SERVER_QUIRKS: tuple[Callable[[str], str], ...] = (
    _without_parameters,  # Tomcat
    unquote,  # nginx
    unquote,  # a second server behind the first
    lambda path: re.split(r"[?#\x00]", path, maxsplit=1)[0],
    lambda path: path.replace("\\", "/"),  # IIS
    _without_parameters,
    _merged,
    _resolved,
    _trimmed,  # Windows file names
)
