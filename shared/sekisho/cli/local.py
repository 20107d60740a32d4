"""`sekisho up` and `sekisho demo`."""

import os
import shlex
import signal
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from sekisho.cli.options import Json
from sekisho.cli.output import show
from sekisho.core.errors import Invalid

if TYPE_CHECKING:
    from sekisho.sandbox.running import Sandbox

app = typer.Typer()

Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A parameter of the template. Repeatable."),
]


@app.command()
def up(
    directory: Annotated[
        Path, typer.Option("--dir", metavar="DIR", help="Where to write stack.json and the log.")
    ] = Path(".sandbox"),
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Start an empty sandbox on loopback, and run until interrupted."""
    from sekisho.sandbox.running import sandbox

    _interrupt_on_signals()
    with suppress(KeyboardInterrupt), sandbox(directory, _parameters(settings or [])) as running:
        _stay_up(running, as_json=as_json)


@app.command()
def demo(
    keep: Annotated[
        bool, typer.Option("--keep", help="Stay up afterwards, to look around.")
    ] = False,
    provider_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="An OpenAI-compatible server, in place of the sample."),
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="That server's model.")] = None,
    origin: Annotated[
        str | None, typer.Option(metavar="URL", help="A page of a site, in place of the sample.")
    ] = None,
) -> None:
    """Run every service in a sandbox with samples, and show what happened.

    A key for --provider-url is read from SEKISHO_PROVIDER_KEY.
    """
    from rich.console import Console

    from sekisho.sandbox.demo import books, crawl, feed, insights
    from sekisho.sandbox.demo.stage import Choices, Stage
    from sekisho.sandbox.running import sandbox

    choices = Choices(keep, provider_url, model, os.environ.get("SEKISHO_PROVIDER_KEY"), origin)
    _interrupt_on_signals()
    with ExitStack() as parts:
        folder = Path(parts.enter_context(TemporaryDirectory(prefix="sekisho-demo-")))
        typer.echo("Deploying template.yaml to a local emulator. Nothing here touches AWS.")
        running = parts.enter_context(sandbox(folder))
        stage = Stage(running, choices, Console(highlight=False), parts)
        for scene in (feed, crawl, insights, books):
            scene.play(stage)
        typer.echo()
        if not keep:
            typer.echo("The sandbox now stops. Add --keep to look around in it.")
            return
        with suppress(KeyboardInterrupt):
            _stay_up(running, as_json=False)


def _stay_up(running: "Sandbox", *, as_json: bool) -> None:
    described = running.described()
    folder = shlex.quote(str(running.directory.resolve()))
    lines = [f"{name:17}{value}" for name, value in described.items()]
    lines += [
        "",
        "Open api_url in a browser for the dashboard, and sign in with the token.",
        f"Ready; Ctrl-C stops it. In another shell: export SEKISHO_LOCAL={folder}",
    ]
    show(described, "\n".join(lines), as_json=as_json)
    threading.Event().wait()


def _interrupt_on_signals() -> None:
    # SIGINT is set too, because a shell starts its background jobs with it ignored.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # a closed terminal, unless under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)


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
