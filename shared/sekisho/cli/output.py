"""Printing results. Other people's text is never read as markup or as terminal codes."""

import re
from collections.abc import Mapping, Sequence

import typer

from sekisho.core import jsontext

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def show(value: object, text: str, *, as_json: bool) -> None:
    typer.echo(jsontext.dumps(value).decode() if as_json else printable(text))


def show_rows(rows: Sequence[Mapping[str, object]], *, as_json: bool, empty: str) -> None:
    """A table whose columns are the first row's keys."""
    if as_json or not rows:
        show(rows, empty, as_json=as_json)
        return
    from rich.cells import cell_len

    names = list(rows[0])
    cells = [[name.replace("_", " ").upper() for name in names]]
    cells += [[_cell(row[name]) for name in names] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            text + " " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)
        )
        typer.echo("  ".join(padded).rstrip())


def printable(text: str) -> str:
    """Control characters other than line ends become visible escapes."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def _cell(value: object) -> str:
    return "-" if value is None else printable(str(value)).replace("\n", " ")
