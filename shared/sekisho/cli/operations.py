"""Commands about the stack as a whole."""

from typing import Annotated

import typer

from sekisho.cli.options import Json, Local, StackName, chosen_stack
from sekisho.cli.output import show
from sekisho.core import jsontext
from sekisho.core.errors import Invalid

app = typer.Typer()


@app.command()
def run(
    job: Annotated[str, typer.Argument(help="poller, sweeper, reconcile, close, stories, ...")],
    local: Local = None,
    stack: StackName = None,
    as_json: Json = False,
) -> None:
    """Run one scheduled job now, and wait for it."""
    target, job = chosen_stack(local, stack), job.strip().lower()
    jobs = target.outputs["Jobs"].split(",")
    if job not in jobs:
        raise Invalid(f"there is no job {job!r}; the jobs are {', '.join(jobs)}")
    summary = target.invoke(job, {"manual": True})
    figures = ", ".join(
        f"{name} {jsontext.dumps(value).decode()}" for name, value in summary.items()
    )
    show(summary, f"{job}: {figures or 'done'}", as_json=as_json)
