"""Commands about money."""

from typing import Annotated

import typer

from sekisho.cli.options import Json, Local, StackName, chosen_stack
from sekisho.cli.output import show, show_rows
from sekisho.core.errors import Invalid
from sekisho.core.money import parse_yen, to_yen

app = typer.Typer()


@app.command()
def audit(local: Local = None, stack: StackName = None, as_json: Json = False) -> None:
    """Recompute the books from the entries. Exits with 1 on any difference."""
    from sekisho.feed.audit import audit_with_vouchers

    runtime = chosen_stack(local, stack).runtime("courier")  # it knows the feed's tables too
    result = audit_with_vouchers(runtime)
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
    month: Annotated[
        str, typer.Option(metavar="YYYY-MM", help="The last closed month by default.")
    ] = "",
    local: Local = None,
    stack: StackName = None,
    as_json: Json = False,
) -> None:
    """List a month's invoices and payout statements."""
    from sekisho.core.calendar import parse_month
    from sekisho.ledger.close import last_closed
    from sekisho.ledger.statements import Statements
    from sekisho.ledger.totals import InvoiceTotals

    runtime = chosen_stack(local, stack).runtime("close")
    period = parse_month(month) if month else last_closed(runtime)
    rows = [
        {
            "number": each.number,
            "account": each.account,
            "addressee": each.addressee,
            "amount_jpy": each.amount_yen,
            "tax_jpy": each.totals.tax_yen if isinstance(each.totals, InvoiceTotals) else None,
            "due_on": each.due_on,
            "status": each.status,
            "paid_on": each.paid_on,
        }
        for each in Statements(runtime).of_period(period)
    ]
    none = f"No statements for {period}." if period else "No statements yet."
    show_rows(rows, as_json=as_json, empty=f"{none} A month is closed an hour after it ends.")


@app.command()
def paid(
    number: Annotated[str, typer.Argument(help="Such as INV-202605-00001.")],
    on: Annotated[
        str, typer.Option(metavar="YYYY-MM-DD", help="The day of payment. Today by default.")
    ] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Take the mark off.")] = False,
    local: Local = None,
    stack: StackName = None,
    as_json: Json = False,
) -> None:
    """Mark an invoice or a payout statement paid."""
    from sekisho.core.calendar import parse_day
    from sekisho.ledger.statements import Statements

    if on and undo:
        raise Invalid("give --on or --undo, not both")
    runtime = chosen_stack(local, stack).runtime("close")
    day = parse_day(on) if on else runtime.calendar.day(runtime.clock.now())
    marked = Statements(runtime).mark_paid(number, None if undo else day)
    result = {"number": marked.number, "status": marked.status, "paid_on": marked.paid_on}
    outcome = "is not marked paid" if undo else f"is marked paid on {day}"
    text = f"{marked.number} ({marked.addressee}, {marked.amount_yen:,} yen) {outcome}."
    show(result, text, as_json=as_json)


@app.command()
def credit(
    account: Annotated[str, typer.Argument(help="key_... or partner:NAME")],
    yen: Annotated[str, typer.Argument(help="The amount to give back, before tax.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Shown on the invoice.")],
    site: Annotated[
        str, typer.Option(metavar="ID", help="A site that bears part of it: site_...")
    ] = "",
    site_yen: Annotated[str, typer.Option(metavar="YEN", help="That site's part.")] = "0",
    reference: Annotated[
        str, typer.Option(metavar="TEXT", help="Your own number for it. A repeat is then ignored.")
    ] = "",
    local: Local = None,
    stack: StackName = None,
    as_json: Json = False,
) -> None:
    """Give money back on an account's next invoice. A credit cannot be withdrawn."""
    from sekisho.ledger.credits import issue_credit

    if not account.strip().lower().startswith(("key_", "partner:")):
        raise Invalid("name the account as an API key's id, key_..., or as partner:NAME")
    if site and not site.strip().lower().startswith("site_"):
        raise Invalid("--site takes a site's id, site_..., as `sekisho statements` lists it")
    runtime = chosen_stack(local, stack).runtime("close")
    entry, is_repeat = issue_credit(
        runtime,
        payer=account,
        micro_yen=parse_yen(yen),
        reason=reason,
        payee=site,
        payee_micro_yen=parse_yen(site_yen),
        reference=reference,
    )
    payer, amount = entry.terms.payer, to_yen(-entry.terms.price_micro_yen)
    day = runtime.calendar.day(entry.at)
    result = {"credit_id": entry.id, "account": payer, "amount_jpy": amount, "credited_on": day}
    done = "Nothing has changed: that reference already credited" if is_repeat else "Credited"
    show(result, f"{done} {amount:,} yen to {payer} on {day}, as {entry.id}.", as_json=as_json)
