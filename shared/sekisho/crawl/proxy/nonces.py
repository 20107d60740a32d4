"""A signed request is accepted once, so that replays cannot run up the signer's bill."""

from sekisho.core.items import Key
from sekisho.core.runtime import Runtime
from sekisho.core.writes import ABSENT, Put
from sekisho.crawl.proxy.refusals import Refusal


class Nonces:
    def __init__(self, runtime: Runtime) -> None:
        self._table = runtime.table("COUNTERS_TABLE")

    def use(self, nonce: str, expires: int, visit_id: str) -> None:
        """Raises `Refusal` if another request has used it."""
        once = Put(
            Key(f"nonce#{nonce}"),
            {"visit": visit_id, "expires": expires + 60},
            when=f"{ABSENT} OR #visit = :visit",
            values={"visit": visit_id},
        )
        if not self._table.write(once).done:
            detail = "This signature has been used. Sign each request with a new nonce."
            raise Refusal(429, detail, error="InvalidSignature", retry_after_s=1)
