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
    context_settings={"help_option_names": ["-h", "--help"], "terminal_width": 100},
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.add_typer(local.app)
app.add_typer(operations.app)
app.add_typer(books.app)
app.add_typer(feed.app, name="feed", help="Partners and their tasks.")
app.add_typer(insights.app, name="insights", help="Data sources, tenants and grants.")
app.add_typer(dead_letters.app, name="dead-letters", help="Messages that failed too often.")


def run(arguments: list[str]) -> None:
    try:
        app(_options_last(arguments), prog_name="sekisho")
    except SekishoError as error:
        typer.echo(f"sekisho: {printable(str(error))}", err=True)
        sys.exit(2 if isinstance(error, Invalid) else 1)


def _options_last(arguments: list[str]) -> list[str]:
    """Lets `sekisho --local D audit` mean `sekisho audit --local D`."""
    end = 0
    while end < len(arguments) and arguments[end].startswith(("--local", "--stack", "--json")):
        end += 2 if arguments[end] in ("--local", "--stack") else 1
    options, command = arguments[:end], arguments[end:]
    return command + options if command else []
