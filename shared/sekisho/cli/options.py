"""What every command that acts on a stack takes, before or after the command's name."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from sekisho.core.errors import Invalid

if TYPE_CHECKING:
    from sekisho.core.stack import Stack

Local: TypeAlias = Annotated[
    Path | None,
    typer.Option("--local", metavar="DIR", help="A running sandbox's folder, or SEKISHO_LOCAL."),
]
StackName: TypeAlias = Annotated[
    str | None,
    typer.Option("--stack", metavar="NAME", help="A stack on AWS, or SEKISHO_STACK."),
]
Json: TypeAlias = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def chosen_stack(local: Path | None, name: str | None) -> "Stack":
    """An option beats the environment. With both kinds or neither, we do not guess."""
    from sekisho.core.aws import Clients
    from sekisho.core.stack import Stack

    if not local and not name:
        folder, name = os.environ.get("SEKISHO_LOCAL"), os.environ.get("SEKISHO_STACK")
        local = Path(folder) if folder else None
    if local and name:
        raise Invalid("both a sandbox and a stack on AWS are named; choose with --local or --stack")
    if local:
        return Stack.local(local)
    if name:
        return Stack(name, Clients())
    raise Invalid("name a stack: --local DIR (SEKISHO_LOCAL) or --stack NAME (SEKISHO_STACK)")
