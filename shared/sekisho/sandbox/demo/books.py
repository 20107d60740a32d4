"""The last scene: everything that was charged, recomputed from the entries."""

from sekisho.core.errors import Conflict
from sekisho.core.money import to_yen
from sekisho.feed.audit import audit_with_vouchers
from sekisho.ledger.books import Books
from sekisho.ledger.lines import Line
from sekisho.sandbox.demo.stage import Stage


def play(stage: Stage) -> None:
    runtime = stage.sandbox.stack.runtime("courier")
    books = Books(runtime)
    lines = [line for period in books.periods.all() for line in books.in_period(period)]
    stage.heading("Ledger: both services in one set of books")
    stage.table(
        ["source", "item", "kind", "count", "unit yen", "charged", "publisher", "platform"],
        [
            [
                line.terms.source,
                line.terms.item,
                line.terms.variant,
                line.quantity,
                "free" if line.terms.free else to_yen(line.terms.price_micro_yen),
                to_yen(line.amount_micro_yen),
                to_yen(line.share_micro_yen),
                to_yen(line.amount_micro_yen - line.share_micro_yen),
            ]
            for line in sorted(lines, key=_table_order)
        ],
    )
    result = audit_with_vouchers(runtime)
    for sentence in result.report():
        stage.say(sentence)
    if result.differences:
        raise Conflict("the demo's books do not balance")


def _table_order(line: Line) -> tuple[str, str, int]:
    return line.terms.source, line.terms.item, line.terms.price_micro_yen
