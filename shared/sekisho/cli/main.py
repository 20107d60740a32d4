"""The command line's root."""

import sys

import typer

from sekisho.cli import books, dead_letters, feed, insights, local, operations
from sekisho.cli.output import printable
from sekisho.core.errors import Invalid, SekishoError

app = typer.Typer(
    help="An AI answer feed, a pay-per-crawl gateway and a marketing-data MCP server.",
    no_args_is_help=True,
    add_completion=False,
    context_settings={"max_content_width": 100, "terminal_width": 100},
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.add_typer(local.app)
app.add_typer(operations.app)
app.add_typer(books.app)
app.add_typer(feed.app, name="feed", help="Partners and their tasks.")
app.add_typer(insights.app, name="insights", help="Data sources, tenants and grants.")
app.add_typer(dead_letters.app, name="dead-letters", help="Messages that failed too often.")

_SHARED_OPTIONS = {"--local": 2, "--stack": 2, "--json": 1}


def run(arguments: list[str]) -> None:
    try:
        app(_options_last(arguments), prog_name="sekisho")
    except SekishoError as error:
        typer.echo(f"sekisho: {printable(str(error))}", err=True)
        sys.exit(2 if isinstance(error, Invalid) else 1)


def _options_last(arguments: list[str]) -> list[str]:
    """Lets `sekisho --local D audit` mean `sekisho audit --local D`."""
    start = 0
    while (
        start < len(arguments) and (name := arguments[start].partition("=")[0]) in _SHARED_OPTIONS
    ):
        start += _SHARED_OPTIONS[name] if name == arguments[start] else 1
    return arguments[start:] + arguments[:start]
