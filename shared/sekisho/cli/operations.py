"""Commands about the stack as a whole."""

from typing import Annotated

import typer

from sekisho.cli.options import Json, Local, StackName, chosen_stack
from sekisho.cli.output import show, show_rows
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
    if job not in target.jobs:
        raise Invalid(f"there is no job {job!r}; the jobs are {', '.join(target.jobs)}")
    summary = target.invoke(job, {"manual": True})
    figures = (f"  {name.replace('_', ' ')}: {_in_words(value)}" for name, value in summary.items())
    show(summary, "\n".join([f"The {job} job has finished.", *figures]), as_json=as_json)


def _in_words(value: object) -> str:
    match value:
        case list():
            return "; ".join(map(_in_words, value)) or "none"
        case dict():
            return "; ".join(f"{name}: {_in_words(each)}" for name, each in value.items()) or "none"
    return str(value)


@app.command()
def status(local: Local = None, stack: StackName = None, as_json: Json = False) -> None:
    """Show the backlog, tasks in doubt, dead letters and each job's last success."""
    from sekisho.core.dead_letters import DeadLetters
    from sekisho.core.jobs import last_successes
    from sekisho.feed.status import standings

    target = chosen_stack(local, stack)
    runtime = target.runtime("sweeper")
    partners = [standing._asdict() for standing in standings(runtime)]
    letters, succeeded = DeadLetters(target).counts(), last_successes(runtime)
    jobs = {job: succeeded.get(job) for job in target.jobs}
    if as_json:
        totals = {name: sum(each[name] for each in partners) for name in ("backlog", "in_doubt")}
        whole = {**totals, "partners": partners, "dead_letters": letters, "jobs": jobs}
        show(whole, "", as_json=True)
        return
    show_rows(partners, as_json=False, empty="No feed partners.")
    typer.echo()
    waiting = [{"queue": name, "dead_letters": count} for name, count in letters.items() if count]
    show_rows(waiting, as_json=False, empty="No dead letters.")
    typer.echo()
    passes = [{"job": job, "last_success": at or "never"} for job, at in jobs.items()]
    show_rows(passes, as_json=False, empty="")


@app.command()
def doctor(local: Local = None, stack: StackName = None, as_json: Json = False) -> None:
    """Check a stack end to end, and say what to do. Exits with 1 if a check fails."""
    from sekisho.cli.checkup import Grade, examine

    findings = examine(chosen_stack(local, stack))
    lines = (f"{each.grade:5} {each.check}{each.advice and ': '}{each.advice}" for each in findings)
    show([each._asdict() for each in findings], "\n".join(lines), as_json=as_json)
    raise typer.Exit(any(each.grade is Grade.FAIL for each in findings))
