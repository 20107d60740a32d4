"""CSV that Excel opens correctly, and in which no cell can run as a formula."""

import codecs
import csv
import io
import unicodedata
from collections.abc import Iterable, Sequence

MEDIA_TYPE = "text/csv; charset=utf-8"

_FORMULA_STARTS = ("=", "+", "-", "@")


def sheet(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """Without the byte order mark, Japanese Excel would read the file as Shift JIS."""
    return codecs.BOM_UTF8 + more_rows([columns]) + more_rows(rows)


def more_rows(rows: Iterable[Sequence[object]]) -> bytes:
    """Text is always quoted, so an Excel that splits at semicolons finds no new cell in it."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode(errors="replace")


def _cell(value: object) -> object:
    if isinstance(value, str) and (
        value.startswith(("\t", "\r", "\n"))
        or unicodedata.normalize("NFKC", value.lstrip()[:1]).startswith(_FORMULA_STARTS)
    ):
        return f"'{value}"
    return value
