"""Commands about money."""

from typing import Annotated

import typer

from sekisho.cli.options import Json, Local, StackName, chosen_stack
from sekisho.cli.output import show, show_rows
from sekisho.core.money import parse_yen, to_yen

app = typer.Typer()


@app.command()
def audit(local: Local = None, stack: StackName = None, as_json: Json = False) -> None:
    """Recompute the books from the entries. Exits with 1 on any difference."""
    from sekisho.feed.audit import audit_vouchers
    from sekisho.ledger.audit import audit as audit_books

    target = chosen_stack(local, stack)
    result = audit_books(target.runtime("close"))
    result.differences += audit_vouchers(target.runtime("courier"))
    legs = {f"{side}_jpy": to_yen(amount) for side, amount in result.legs_micro_yen.items()}
    summary = {
        "ok": not result.differences,
        "entries": result.entries,
        **legs,
        "closed_periods": result.balances,
        "differences": result.differences,
    }
    show(summary, "\n".join(result.report()), as_json=as_json)
    raise typer.Exit(1 if result.differences else 0)


@app.command()
def statements(
    month: Annotated[str, typer.Option(help="YYYY-MM. The last closed month by default.")] = "",
    local: Local = None,
    stack: StackName = None,
    as_json: Json = False,
) -> None:
    """List a month's invoices and payout statements."""
    from sekisho.core.calendar import parse_month
    from sekisho.ledger.close import last_closed
    from sekisho.ledger.statements import Statements

    runtime = chosen_stack(local, stack).runtime("close")
    rows = [
        {
            "number": each.number,
            "account": each.account,
            "addressee": each.addressee,
            "amount_jpy": each.amount_yen,
            "due_on": each.due_on,
            "status": each.status,
        }
        for each in Statements(runtime).of_period(
            parse_month(month) if month else last_closed(runtime)
        )
    ]
    show_rows(
        rows, as_json=as_json, empty="No statements. A month is closed an hour after it ends."
    )


@app.command()
def paid(
    number: str,
    on: Annotated[str, typer.Option(help="The day of payment. Today by default.")] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Take the mark off.")] = False,
    local: Local = None,
    stack: StackName = None,
    as_json: Json = False,
) -> None:
    """Mark an invoice or a payout statement paid."""
    from sekisho.core.calendar import parse_day
    from sekisho.ledger.statements import Statements

    runtime = chosen_stack(local, stack).runtime("close")
    day = parse_day(on) if on else runtime.calendar.day(runtime.clock.now())
    marked = Statements(runtime).mark_paid(number, None if undo else day)
    result = {"number": marked.number, "status": marked.status, "paid_on": marked.paid_on}
    show(result, f"{marked.number} is {marked.status}.", as_json=as_json)


@app.command()
def credit(
    account: Annotated[str, typer.Argument(help="key_... or partner:NAME")],
    yen: Annotated[str, typer.Argument(help="Before tax.")],
    reason: Annotated[str, typer.Option(help="Shown on the invoice.")],
    site: Annotated[str, typer.Option(help="A site that bears part of it.")] = "",
    site_yen: Annotated[str, typer.Option(help="That site's part.")] = "0",
    reference: Annotated[str, typer.Option(help="Makes it safe to run this twice.")] = "",
    local: Local = None,
    stack: StackName = None,
    as_json: Json = False,
) -> None:
    """Give money back on an account's next invoice."""
    from sekisho.ledger.credits import issue_credit

    entry = issue_credit(
        chosen_stack(local, stack).runtime("close"),
        payer=account,
        micro_yen=parse_yen(yen),
        reason=reason,
        payee=site,
        payee_micro_yen=parse_yen(site_yen),
        reference=reference,
    )
    amount = to_yen(-entry.terms.price_micro_yen)
    result = {"credit_id": entry.id, "account": entry.terms.payer, "amount_jpy": amount}
    show(result, f"Credited {amount:,} yen to {entry.terms.payer} as {entry.id}.", as_json=as_json)
