"""`sekisho feed ...`."""

import getpass
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from sekisho.cli.options import Json, Local, StackName, chosen_stack
from sekisho.cli.output import show, show_rows
from sekisho.core.errors import Invalid

Choice = TypeVar("Choice", bound=StrEnum)

app = typer.Typer(no_args_is_help=True)

File = Annotated[Path, typer.Argument(help="The partner's TOML file.")]
Name = Annotated[str, typer.Argument(help="The partner's name.")]

_COLUMNS = (
    "partner",
    "task_id",
    "platform",
    "state",
    "billed_at",
    "fee_jpy",
    "error_code",
    "reason",
)


@app.command()
def check(
    file: File,
    local: Annotated[Path | None, typer.Option("--local", hidden=True)] = None,
    stack: Annotated[str | None, typer.Option("--stack", hidden=True)] = None,
    as_json: Json = False,
) -> None:
    """Name each mistake in a partner's file. It needs no stack."""
    from sekisho.feed.partner_file import read_partner

    partner = read_partner(file)
    summary = {"name": partner.name, "models": list(partner.models)}
    text = f"{file} is valid. Partner: {partner.name}. Models: {', '.join(partner.models)}."
    show(summary, text, as_json=as_json)


@app.command()
def add(file: File, local: Local = None, stack: StackName = None, as_json: Json = False) -> None:
    """Put a partner on the allowlist, or update it."""
    from sekisho.feed.operating import add_partner, cautions
    from sekisho.feed.partner_file import read_partner

    partner = read_partner(file)
    runtime = chosen_stack(local, stack).runtime("executor")
    add_partner(runtime, partner)
    noted = cautions(runtime, partner)
    lines = [f"{partner.name} is on the allowlist", *(f"caution: {each}" for each in noted)]
    summary = {"name": partner.name, "models": list(partner.models), "cautions": noted}
    show(summary, "\n".join(lines), as_json=as_json)


@app.command()
def remove(name: Name, local: Local = None, stack: StackName = None, as_json: Json = False) -> None:
    """Take a partner off the allowlist. Tasks already pulled are still delivered and billed."""
    from sekisho.feed.operating import known_partner, remove_partner

    runtime = chosen_stack(local, stack).runtime("executor")
    name = known_partner(runtime, name)
    unfinished = remove_partner(runtime, name)
    secrets = (
        f"its secrets are kept for {unfinished} unfinished tasks; remove it again after those"
        if unfinished
        else "its secrets are deleted"
    )
    summary = {"name": name, "unfinished": unfinished}
    show(summary, f"{name} is off the allowlist, and {secrets}", as_json=as_json)


@app.command()
def partners(local: Local = None, stack: StackName = None, as_json: Json = False) -> None:
    """List partners, with their backlog and their tasks in doubt."""
    from sekisho.feed.status import standings

    rows = [each._asdict() for each in standings(chosen_stack(local, stack).runtime("executor"))]
    show_rows(rows, as_json=as_json, empty="No partners. Add one with: sekisho feed add FILE")


@app.command()
def tasks(
    partner: Annotated[str, typer.Option(help="Only this partner's.")] = "",
    state: Annotated[str, typer.Option(help="Only those in this state, such as in_doubt.")] = "",
    local: Local = None,
    stack: StackName = None,
    as_json: Json = False,
) -> None:
    """List tasks, oldest first."""
    from sekisho.feed.operating import known_partner
    from sekisho.feed.states import State
    from sekisho.feed.status import describe, find_tasks

    wanted = _one_of(State, state) if state else None
    runtime = chosen_stack(local, stack).runtime("executor")
    name = known_partner(runtime, partner) if partner else ""
    rows = [describe(task) for task in find_tasks(runtime, name, wanted)]
    if not as_json:
        rows = [{column: row[column] for column in _COLUMNS} for row in rows]
    show_rows(rows, as_json=as_json, empty="No such tasks.")


@app.command()
def resolve(
    partner: Name,
    task_id: Annotated[str, typer.Argument(help="The partner's id for the task.")],
    delivered: Annotated[bool, typer.Option("--delivered", help="It arrived: bill it.")] = False,
    resend: Annotated[bool, typer.Option("--resend", help="It did not: send it again.")] = False,
    drop: Annotated[bool, typer.Option("--drop", help="Neither send nor bill it.")] = False,
    platform: Annotated[str, typer.Option(help="If the id is in doubt on several.")] = "",
    local: Local = None,
    stack: StackName = None,
    as_json: Json = False,
) -> None:
    """Settle a task in doubt, or resend a rejected or expired one. Your AWS identity is kept."""
    from sekisho.core.aws import call
    from sekisho.feed.doubts import Action, Doubts
    from sekisho.feed.operating import known_partner
    from sekisho.feed.status import describe

    flags = {Action.DELIVERED: delivered, Action.RESEND: resend, Action.DROP: drop}
    if len(actions := [action for action, given in flags.items() if given]) != 1:
        raise Invalid("give exactly one of --delivered, --resend and --drop")
    runtime = chosen_stack(local, stack).runtime("executor")
    name = known_partner(runtime, partner)
    operator = call(runtime.aws("sts"), "get_caller_identity")["Arn"]
    task = Doubts(runtime).resolve(
        name, task_id, actions[0], by=operator, platform=platform.strip().lower()
    )
    outcome = "will be sent again" if resend else f"is {task.state}"
    billed = " and billed" if task.billed_at else ""
    show(describe(task), f"{task_id} {outcome}{billed}", as_json=as_json)


@app.command()
def key(
    platform: Annotated[str, typer.Argument(help="openai, anthropic, gemini, ...")],
    base_url: Annotated[str, typer.Option(help="The base_url of the models that use it.")] = "",
    delete: Annotated[bool, typer.Option("--delete", help="Delete the stored key.")] = False,
    local: Local = None,
    stack: StackName = None,
    as_json: Json = False,
) -> None:
    """Store the operator's API key for a platform, from a hidden prompt or standard input."""
    from sekisho.feed.operator_keys import OperatorKeys
    from sekisho.feed.partner import check_base_url, check_secret
    from sekisho.feed.providers.routes import Platform

    chosen = _one_of(Platform, platform)
    try:
        base_url = check_base_url(base_url.strip()) if base_url else ""
    except ValueError as error:
        raise Invalid(f"--base-url: {error}") from None
    keys = OperatorKeys(chosen_stack(local, stack).runtime("executor"))
    if delete:
        keys.delete(chosen, base_url)
    else:
        typed = getpass.getpass(f"{chosen} key: ") if sys.stdin.isatty() else sys.stdin.read()
        if not (secret := check_secret(typed.lstrip("\ufeff").strip())):
            raise Invalid("no key was given; type it at the prompt, or pipe it in")
        keys.store(chosen, secret, base_url)
    done = "deleted" if delete else "stored"
    address = f" for {base_url}" if base_url else ""
    text = f"the {chosen} key{address} is {done}; executors notice within a minute"
    show({"platform": chosen, "stored": not delete}, text, as_json=as_json)


@app.command()
def token(name: Name, local: Local = None, stack: StackName = None, as_json: Json = False) -> None:
    """Make the token with which a partner reads its statements. It replaces any earlier one."""
    from sekisho.feed.operating import known_partner
    from sekisho.feed.partner import account_of
    from sekisho.ledger.parties import Parties

    runtime = chosen_stack(local, stack).runtime("executor")
    name = known_partner(runtime, name)
    issued = Parties(runtime).issue_token(account_of(name))
    show({"name": name, "token": issued}, issued, as_json=as_json)


def _one_of(choices: type[Choice], text: str) -> Choice:
    try:
        return choices(text.strip().lower().replace("-", "_").replace(" ", "_"))
    except ValueError:
        kind = choices.__name__.lower()
        raise Invalid(f"there is no {kind} {text!r}; choose from {', '.join(choices)}") from None
