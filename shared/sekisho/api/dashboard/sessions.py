"""Staying signed in.

The cookie holds the token, encrypted, and the store holds only the key. So a copy of either is
useless alone, signing out ends a session for good, and the token is checked on every request.
"""

from cryptography.fernet import Fernet

from sekisho.core.ids import digest
from sekisho.core.items import Key
from sekisho.core.runtime import Runtime
from sekisho.core.writes import PRESENT, Update

LIFETIME_S = 12 * 3600

_SIGNED_IN = "in."


class Sessions:
    def __init__(self, runtime: Runtime) -> None:
        self._table = runtime.table("COUNTERS_TABLE")
        self._clock = runtime.clock

    def open(self, token: str) -> str:
        """The cookie's value."""
        key = Fernet.generate_key()
        cookie = _SIGNED_IN + Fernet(key).encrypt(token.encode()).hex()
        expires = int(self._clock.time()) + LIFETIME_S
        self._table.write(Update(_key(cookie), set={"key": key.decode(), "expires": expires}))
        return cookie

    def token_in(self, cookie: str) -> str | None:
        item = self._table.get(_key(cookie)) if cookie.startswith(_SIGNED_IN) else None
        if not item or "key" not in item or item["expires"] <= self._clock.time():
            return None
        return Fernet(item["key"]).decrypt(bytes.fromhex(cookie.removeprefix(_SIGNED_IN))).decode()

    def close(self, cookie: str) -> None:
        if cookie.startswith(_SIGNED_IN):
            self._table.write(Update(_key(cookie), remove=["key"], when=PRESENT))


def _key(cookie: str) -> Key:
    return Key(f"session#{digest(cookie)}")
