"""A key's life: requested, approved, edited, rotated, revoked. Callers decide who may do what."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from sekisho.core.errors import Conflict
from sekisho.core.ids import digest, new_id, new_token
from sekisho.core.runtime import Runtime
from sekisho.crawl.keys import KEY_PREFIX, ApiKey, ApiKeys, KeyStatus
from sekisho.crawl.onboarding.forms import KeyChange, KeyLimits, NewKey
from sekisho.crawl.proxy.lookups import FRESH_S
from sekisho.ledger.parties import Parties

_CAP = "monthly_cap_micro_yen"


class Companies:
    def __init__(self, runtime: Runtime) -> None:
        self.keys = ApiKeys(runtime)
        self._runtime = runtime

    def request(self, form: NewKey) -> tuple[ApiKey, str]:
        """The pending key and its secret."""
        secret = new_token(KEY_PREFIX)
        key = ApiKey(
            id=new_id("key"),
            created_at=self._runtime.clock.now(),
            key_hash=digest(secret),
            company_name=form.company_name,
            contact_email=form.contact_email,
            crawler_models=tuple(form.crawler_models),
            expected_monthly_crawls=form.expected_monthly_crawls,
            billing_plan=form.billing_plan,
            monthly_cap_micro_yen=form.monthly_cap_micro_yen,
        )
        return self.keys.add(key), secret

    def holder_of(self, secret: str) -> ApiKey | None:
        """The key, pending or active. A revoked one opens nothing."""
        key = self.keys.by_hash(digest(secret))
        return key if key and key.status is not KeyStatus.REVOKED else None

    def approve(self, key_id: str, limits: KeyLimits) -> ApiKey:
        return self._apply(key_id, {**_given(limits), "status": KeyStatus.ACTIVE})

    def edit(self, key_id: str, form: KeyChange) -> ApiKey:
        """A new or lower cap holds from the moment that this returns."""
        changes, old_cap = _given(form), self.keys.get(key_id).monthly_cap_micro_yen
        if _CAP in form.model_fields_set:
            changes[_CAP] = form.monthly_cap_micro_yen
        if form.crawler_models:
            changes["crawler_models"] = tuple(form.crawler_models)
        key = self._apply(key_id, changes)
        if (cap := key.monthly_cap_micro_yen) is not None and (old_cap is None or cap < old_cap):
            self._runtime.clock.sleep(FRESH_S)  # until no proxy trusts the key as it was
        return key

    def rotate(self, key_id: str) -> tuple[ApiKey, str]:
        """A new secret for the same account. The old one stops working."""
        secret = new_token(KEY_PREFIX)
        return self.change(key_id, lambda key: replace(key, key_hash=digest(secret))), secret

    def revoke(self, key_id: str) -> ApiKey:
        """For good. It is also how a request is turned down."""
        return self.keys.change(
            key_id, lambda key: replace(key, status=KeyStatus.REVOKED, check_at=None)
        )

    def change(self, key_id: str, edit: Callable[[ApiKey], ApiKey]) -> ApiKey:
        def unless_revoked(key: ApiKey) -> ApiKey:
            if key.status is KeyStatus.REVOKED:
                raise Conflict("the key has been revoked, which is final; request a new one")
            return edit(key)

        return self.keys.change(key_id, unless_revoked)

    def _apply(self, key_id: str, changes: dict[str, Any]) -> ApiKey:
        def changed(old: ApiKey) -> ApiKey:
            new = replace(old, **changes)
            if new.status is KeyStatus.ACTIVE:
                Parties(self._runtime).name(new.id, new.company_name)  # before any bill
            return new

        return self.change(key_id, changed)


def _given(form: KeyLimits) -> dict[str, Any]:
    return {name: value for name, value in form if value is not None}
