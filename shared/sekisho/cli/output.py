"""Printing results. Other people's text is never read as markup or as terminal codes."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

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
    columns = [_column(name, [row[name] for row in rows]) for name in rows[0]]
    typer.echo("\n".join("  ".join(cells).rstrip() for cells in zip(*columns, strict=True)))


def printable(text: str) -> str:
    """Control characters other than line ends become visible escapes."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def _column(name: str, values: Sequence[object]) -> list[str]:
    """The heading and the cells, padded to one width. Numbers line up on the right."""
    from rich.cells import cell_len

    cells = [name.replace("_", " ").upper(), *map(_cell, values)]
    width = max(map(cell_len, cells))
    if any(type(value) in (int, Decimal) for value in values):
        return [cell.rjust(width) for cell in cells]
    return [cell + " " * (width - cell_len(cell)) for cell in cells]


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None else printable(str(value)).replace("\n", " ")
