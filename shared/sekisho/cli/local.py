"""`sekisho up`."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from sekisho.cli.options import Json
from sekisho.cli.output import show
from sekisho.core.errors import Invalid

app = typer.Typer()

Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A parameter of the template. Repeatable."),
]


@app.command()
def up(
    directory: Annotated[Path, typer.Option("--dir", help="Where to write stack.json.")] = Path(
        ".sandbox"
    ),
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Start an empty sandbox on loopback, and run until interrupted."""
    from sekisho.sandbox.running import sandbox

    with until_interrupted(), sandbox(directory, _parameters(settings or [])) as running:
        described = running.described()
        lines = [f"{name:17}{value}" for name, value in described.items()]
        lines += ["", f"Ready. In another shell: export SEKISHO_LOCAL={directory.resolve()}"]
        show(described, "\n".join(lines), as_json=as_json)
        threading.Event().wait()


@contextmanager
def until_interrupted() -> Iterator[None]:
    # SIGINT is set too, because a shell starts its background jobs with it ignored.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield


def _parameters(settings: list[str]) -> dict[str, str]:
    from sekisho.sandbox.deploy import read_template

    known = {name.lower(): name for name in read_template()["Parameters"]}
    parameters = {}
    for setting in settings:
        name, equals, value = (part.strip() for part in setting.partition("="))
        if not equals or name.lower() not in known:
            raise Invalid(f"--set takes NAME=VALUE, with a NAME among {', '.join(known.values())}")
        parameters[known[name.lower()]] = value
    return parameters
