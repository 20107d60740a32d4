"""`list_accounts`."""

from sekisho.insights.scopes import EVERY, Scope, Source
from sekisho.insights.sources.exchange import Failure, Json, SourceError
from sekisho.insights.tools.arguments import Paged
from sekisho.insights.tools.calls import Call, Page, Tool
from sekisho.insights.tools.pages import how_many_fit, size

_MOST_PER_PAGE = 200
_FOR_NAMES_S = 10


def _list_accounts(call: Call, _given: Paged) -> Page:
    access = call.tenant.access
    found: dict[Scope, Json | None] = {}
    errors = []
    for source in Source:
        found |= {Scope(source, account): None for account in access.named(source)}
        if access.allows(Scope(source, EVERY)):
            try:
                for account, profile in call.sources.accounts(source, call.deadline):
                    found[Scope(source, account)] = profile
            except SourceError as error:
                errors.append({"source": source, "error": error.failure})

    after = call.place.get("after", "")
    left = [each for each in sorted(found, key=str) if access.allows(each) and str(each) > after]
    scopes = left[:_MOST_PER_PAGE]
    soon = call.deadline.within(_FOR_NAMES_S)
    pending = {scope: call.sources.profile(scope, soon) for scope in scopes if not found[scope]}
    rows = [_row(scope, found[scope] or pending[scope]()) for scope in scopes]
    count = how_many_fit(rows, call.room - size(errors))
    content = {"tenant": call.tenant.name, "accounts": rows[:count], "errors": errors}
    return Page(content, {"after": str(left[count - 1])} if count < len(left) else None)


def _row(scope: Scope, profile: Json | Failure) -> Json:
    row = {"source": scope.source, "id": scope.account}
    if isinstance(profile, Failure):
        return row | {"profile_error": {"kind": profile.kind, "message": profile.message}}
    return row | {"profile": profile}


LIST_ACCOUNTS = Tool(
    "list_accounts",
    "Accounts",
    "The Instagram accounts, Meta ad accounts and GA4 properties that this URL may see, with the "
    "ids that the other tools take. Start here.",
    Paged,
    None,
    _list_accounts,
)
