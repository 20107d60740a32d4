"""Who a token belongs to, and what they may reach. The API and the dashboard both ask here."""

import hmac
from dataclasses import dataclass

from sekisho.api.problems import Forbidden, Unauthorized
from sekisho.core.errors import Invalid, NotFound
from sekisho.core.ids import digest
from sekisho.core.runtime import Runtime
from sekisho.crawl.fields import folded
from sekisho.crawl.keys import KEY_PREFIX, ApiKey, ApiKeys, KeyStatus
from sekisho.crawl.onboarding import publishers
from sekisho.crawl.onboarding.companies import Companies
from sekisho.crawl.onboarding.forms import KeyChange, SiteChange
from sekisho.crawl.sites import Site, Sites
from sekisho.crawl.stack_secret import StackSecret
from sekisho.ledger import parties
from sekisho.ledger.crawls import Crawl, find_crawl
from sekisho.ledger.statements import Statement, Statements

ME = "me"


@dataclass(frozen=True)
class Caller:
    """`account` is their name in the ledger. The operator has none."""

    account: str = ""
    site: Site | None = None
    key: ApiKey | None = None
    is_operator: bool = False

    def check_approved(self) -> None:
        if self.key and self.key.status is KeyStatus.PENDING:
            raise Unauthorized("the key is waiting for the operator's approval")

    def check_operator(self) -> None:
        if not self.is_operator:
            raise Forbidden("only the operator can do this")

    def check_may_send(self, change: SiteChange | KeyChange) -> None:
        if not self.is_operator and (reserved := change.model_fields_set & change.OPERATOR_ONLY):
            raise Forbidden(f"only the operator can change {', '.join(sorted(reserved))}")

    def reach_site(self, runtime: Runtime, site_id: str = ME) -> Site:
        site_id = folded(site_id)
        if self.is_operator:
            return Sites(runtime).get(_named(site_id, "site_id"))
        if not self.site:
            raise Forbidden("this needs a site's owner token")
        if site_id not in (ME, self.site.id):  # as if it did not exist
            raise NotFound(f"there is no site {site_id[:40]!r}")
        return self.site

    def reach_key(self, runtime: Runtime, key_id: str = ME) -> ApiKey:
        key_id = folded(key_id)
        if self.is_operator:
            return ApiKeys(runtime).get(_named(key_id, "api_key_id"))
        if not self.key:
            raise Forbidden("this needs an API key")
        if key_id not in (ME, self.key.id):
            raise NotFound(f"there is no key {key_id[:40]!r}")
        return self.key

    def reach_statement(self, runtime: Runtime, number: str) -> Statement:
        return Statements(runtime).get(number, only_of=self._confined_to)

    def reach_crawl(self, runtime: Runtime, crawl_id: str) -> Crawl:
        return find_crawl(runtime, crawl_id, only_of=self._confined_to)

    @property
    def _confined_to(self) -> str | None:
        return None if self.is_operator else self.account


class Callers:
    def __init__(self, runtime: Runtime) -> None:
        self._operator_token = StackSecret(runtime, "OPERATOR_TOKEN_SECRET")
        self._runtime = runtime

    def require(self, token: str) -> Caller:
        if not (caller := self.identify(token)):
            raise Unauthorized(
                "the token or key is not valid; it may have been replaced or revoked"
            )
        return caller

    def identify(self, token: str) -> Caller | None:
        """None for a token that is unknown, replaced or revoked. A pending key is identified."""
        token = token.strip()
        if token.startswith(KEY_PREFIX):
            key = Companies(self._runtime).holder_of(token)
            return Caller(key.id, key=key) if key else None
        if token.startswith(publishers.TOKEN_PREFIX):
            site = publishers.Publishers(self._runtime).owner_of(token)
            return Caller(site.id, site=site) if site else None
        if token.startswith(parties.TOKEN_PREFIX):
            account = parties.Parties(self._runtime).account_for(token)
            return Caller(account) if account else None
        if hmac.compare_digest(digest(token), digest(self._operator_token.value())):
            return Caller(is_operator=True)
        return None


def _named(account: str, parameter: str) -> str:
    if account == ME:
        raise Invalid(f"the operator has to say whose, with {parameter}")
    return account
