"""Who a token belongs to, and what they may reach. The API and the dashboard both ask here."""

import hmac
from dataclasses import dataclass
from enum import StrEnum

from sekisho.api.problems import Forbidden
from sekisho.core.errors import Invalid, NotFound
from sekisho.core.ids import digest
from sekisho.core.runtime import Runtime
from sekisho.crawl.keys import KEY_PREFIX, ApiKey, ApiKeys
from sekisho.crawl.onboarding import publishers
from sekisho.crawl.onboarding.companies import Companies
from sekisho.crawl.onboarding.forms import KeyChange, SiteChange
from sekisho.crawl.sites import Site, Sites
from sekisho.crawl.stack_secret import StackSecret
from sekisho.ledger import parties

ME = "me"


class Role(StrEnum):
    OPERATOR = "operator"
    PUBLISHER = "publisher"
    COMPANY = "company"
    PARTNER = "partner"


@dataclass(frozen=True)
class Caller:
    """`account` is their name in the ledger. The operator has none."""

    role: Role
    account: str = ""
    site: Site | None = None
    key: ApiKey | None = None

    @property
    def is_operator(self) -> bool:
        return self.role is Role.OPERATOR

    def reach_site(self, runtime: Runtime, site_id: str = ME) -> Site:
        if self.is_operator:
            return Sites(runtime).get(_named(site_id, "site_id"))
        if not self.site:
            raise Forbidden("this needs a site's owner token")
        if site_id not in (ME, self.site.id):  # as if it did not exist
            raise NotFound(f"there is no site {site_id[:40]!r}")
        return self.site

    def reach_key(self, runtime: Runtime, key_id: str = ME) -> ApiKey:
        if self.is_operator:
            return ApiKeys(runtime).get(_named(key_id, "api_key_id"))
        if not self.key:
            raise Forbidden("this needs an API key")
        if key_id not in (ME, self.key.id):
            raise NotFound(f"there is no key {key_id[:40]!r}")
        return self.key

    def check_may_send(self, change: SiteChange | KeyChange) -> None:
        if not self.is_operator and (reserved := change.model_fields_set & change.OPERATOR_ONLY):
            raise Forbidden(f"only the operator can change {', '.join(sorted(reserved))}")


class Callers:
    def __init__(self, runtime: Runtime) -> None:
        self._operator_token = StackSecret(runtime, "OPERATOR_TOKEN_SECRET")
        self._runtime = runtime

    def identify(self, token: str) -> Caller | None:
        """None for a token that is unknown, replaced or revoked. A pending key is identified."""
        token = token.strip()
        if token.startswith(KEY_PREFIX):
            key = Companies(self._runtime).holder_of(token)
            return Caller(Role.COMPANY, key.id, key=key) if key else None
        if token.startswith(publishers.TOKEN_PREFIX):
            site = publishers.Publishers(self._runtime).owner_of(token)
            return Caller(Role.PUBLISHER, site.id, site=site) if site else None
        if token.startswith(parties.TOKEN_PREFIX):
            account = parties.Parties(self._runtime).account_for(token)
            return Caller(Role.PARTNER, account) if account else None
        if hmac.compare_digest(digest(token), digest(self._operator_token.value())):
            return Caller(Role.OPERATOR)
        return None


def _named(account: str, parameter: str) -> str:
    if account == ME:
        raise Invalid(f"the operator has to say whose, with {parameter}")
    return account
