"""`sekisho dead-letters ...`."""

from typing import Annotated

import typer

from sekisho.cli.options import Json, Local, StackName, chosen_stack
from sekisho.cli.output import show, show_rows

app = typer.Typer(no_args_is_help=True)

QueueName = Annotated[str, typer.Argument(help="As `sekisho status` names it.")]


@app.command("show")
def show_messages(
    queue: QueueName,
    most: Annotated[int, typer.Option(min=1, max=1000)] = 20,
    local: Local = None,
    stack: StackName = None,
    as_json: Json = False,
) -> None:
    """Print a queue's dead letters, and leave them there."""
    from sekisho.core.dead_letters import DeadLetters

    messages = DeadLetters(chosen_stack(local, stack)).peek(queue, most)
    rows = [{"message_id": message.id, "body": message.body} for message in messages]
    show_rows(rows, as_json=as_json, empty="No dead letters.")


@app.command()
def redrive(
    queue: QueueName, local: Local = None, stack: StackName = None, as_json: Json = False
) -> None:
    """Send a queue's dead letters back. Every consumer tolerates a repeat."""
    from sekisho.core.dead_letters import DeadLetters

    moved = DeadLetters(chosen_stack(local, stack)).redrive(queue)
    show({"moved": moved}, f"Sent {moved:,} messages back.", as_json=as_json)
