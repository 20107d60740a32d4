"""A credit: money given back to a payer, as a new entry in the open month."""

import unicodedata
from typing import NamedTuple

from sekisho.core.errors import Conflict, Invalid, NotFound
from sekisho.core.ids import digest, new_id
from sekisho.core.runtime import Runtime
from sekisho.ledger.books import Books
from sekisho.ledger.entries import Entry, Source, Terms
from sekisho.ledger.parties import Parties
from sekisho.ledger.posting import Ledger, Outcome, same_terms

MAX_REASON_CHARACTERS = 200
_PUBLISHER = "site_"


class Issued(NamedTuple):
    entry: Entry
    is_repeat: bool


def issue_credit(
    runtime: Runtime,
    *,
    payer: str,
    micro_yen: int,
    reason: str,
    payee: str = "",
    payee_micro_yen: int = 0,
    reference: str = "",
) -> Issued:
    """The platform bears the credit, less the part that is taken back from `payee`.

    A repeat with the same `reference` returns the first credit instead of making another.
    """
    payer, payee = payer.strip().lower(), payee.strip().lower()
    reason = " ".join(reason.split())
    if micro_yen <= 0:
        raise Invalid("a credit must be more than 0 yen")
    if not 0 < len(reason) <= MAX_REASON_CHARACTERS:
        raise Invalid(f"a credit needs a reason of 1 to {MAX_REASON_CHARACTERS} characters")
    if payer.startswith(_PUBLISHER) or (payee and not payee.startswith(_PUBLISHER)):
        raise Invalid("a credit goes to an API key or a partner, and only a site can share in it")
    if bool(payee) != bool(payee_micro_yen):
        raise Invalid("give both the site and the part of the credit that it bears, or neither")
    if not 0 <= payee_micro_yen <= micro_yen:
        raise Invalid("the site's part must be between 0 yen and the whole credit")
    terms = Terms(
        source=Source.CREDIT,
        payer=payer,
        payee=payee,
        item=reason,
        price_micro_yen=-micro_yen,
        share_micro_yen=-payee_micro_yen,
    )
    accounts = {payer, payee} - {""}
    if unknown := accounts - Parties(runtime).names(accounts).keys():
        raise NotFound(f"there is no account {min(unknown)}")

    return _post_once(runtime, Entry(id=_id(payer, reference), at=runtime.clock.now(), terms=terms))


def _id(payer: str, reference: str) -> str:
    """A reference is the same whatever its letter case, character width and spaces."""
    plain = "".join(unicodedata.normalize("NFKC", reference).casefold().split())
    return f"crd_{digest(f'{payer} {plain}')[:24]}" if plain else new_id("crd")


def _post_once(runtime: Runtime, credit: Entry) -> Issued:
    # Looking first keeps a reused reference, which is only a slip, from raising the conflict alarm.
    if earlier := Books(runtime).find([credit.id]).get(credit.id):
        outcome, standing = Outcome.DUPLICATE, earlier.entry
    else:
        ((outcome, standing),) = Ledger(runtime).book([credit], same=same_terms)
    if standing.terms != credit.terms:
        raise Conflict("that reference was already used for a different credit")
    return Issued(standing, is_repeat=outcome is not Outcome.CREATED)
