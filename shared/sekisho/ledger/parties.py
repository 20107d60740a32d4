"""The people behind accounts: the name on their statements, and a token to read them with."""

import hmac
from collections.abc import Iterable

from sekisho.core.ids import digest, new_token
from sekisho.core.items import Key
from sekisho.core.runtime import Runtime
from sekisho.core.writes import Update

TOKEN_PREFIX = "st_"
_PARTY = "party#"


class Parties:
    def __init__(self, runtime: Runtime) -> None:
        self._books = runtime.table("BOOKS_TABLE")

    def name(self, account: str, name: str) -> None:
        """Statements issued from now on are addressed to `name`."""
        self._books.write(Update(_key(account), set={"name": name}))

    def name_of(self, account: str) -> str:
        return self.names([account]).get(account, account)

    def names(self, accounts: Iterable[str]) -> dict[str, str]:
        """The names of those accounts that have one."""
        items = self._books.get_many(map(_key, accounts))
        return {item["pk"].removeprefix(_PARTY): item["name"] for item in items if "name" in item}

    def issue_token(self, account: str) -> str:
        """A new token for the account's statements. It replaces any earlier one."""
        token = new_token(f"{TOKEN_PREFIX}{account.encode().hex()}")
        self._books.write(Update(_key(account), set={"token_hash": digest(token)}))
        return token

    def account_for(self, token: str) -> str | None:
        try:
            account = bytes.fromhex(token.removeprefix(TOKEN_PREFIX)[:400].split("_")[0]).decode()
        except ValueError:
            return None
        stored = (self._books.get(_key(account)) or {}).get("token_hash", "")
        return account if hmac.compare_digest(stored, digest(token)) else None


def _key(account: str) -> Key:
    return Key(_PARTY + account)
