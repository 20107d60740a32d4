"""The operator's form for a credit, for the API and the dashboard alike."""

from pydantic import Field

from sekisho.core.runtime import Runtime
from sekisho.crawl.fields import Form, Label, TypedAmount
from sekisho.ledger.credits import issue_credit
from sekisho.ledger.entries import Entry


class NewCredit(Form):
    account: str
    micro_yen: TypedAmount = Field(alias="amount_jpy")
    reason: Label
    site_id: str = ""
    site_micro_yen: TypedAmount = Field(0, alias="site_amount_jpy")

    def issue(self, runtime: Runtime, *, reference: str) -> Entry:
        return issue_credit(
            runtime,
            payer=self.account,
            micro_yen=self.micro_yen,
            reason=self.reason,
            payee=self.site_id,
            payee_micro_yen=self.site_micro_yen,
            reference=reference,
        ).entry
