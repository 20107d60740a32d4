"""An AI company's key. The proxy imports this on a cold start, so it stays light."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from sekisho.core.clock import stamp
from sekisho.crawl.records import Filing, Record, Records

KEY_PREFIX = "hk_live"
DIRECTORY_PATH = "/.well-known/http-message-signatures-directory"


class KeyStatus(StrEnum):
    PENDING = "pending_approval"
    ACTIVE = "active"
    REVOKED = "revoked"


class Directory(Struct, frozen=True, kw_only=True):
    """Where a company publishes its signing keys, and those keys by their JWK thumbprints."""

    url: str
    proven: bool = False
    public_keys: dict[str, dict[str, str]] = {}
    fetched_at: datetime | None = None
    error: str = ""


class ApiKey(Record, frozen=True, kw_only=True):
    """Rotation replaces `key_hash` alone, so the free tier, the cap and the bills carry on."""

    key_hash: str
    company_name: str
    contact_email: str
    crawler_models: tuple[str, ...]
    expected_monthly_crawls: int
    billing_plan: str
    status: KeyStatus = KeyStatus.PENDING
    free_tier_limit: int = 1000
    key_rps: int = 60
    ip_rpm: int = 100
    monthly_cap_micro_yen: int | None = None
    directory: Directory | None = None


class ApiKeys(Records[ApiKey]):
    """A look-up finds a key whatever its status: the caller checks that."""

    kind = "key"
    model = ApiKey

    @staticmethod
    def filing(key: ApiKey) -> Filing:
        names = [f"hash#{key.key_hash}"]
        if key.directory and key.directory.proven and key.status is not KeyStatus.REVOKED:
            names.append(f"directory#{key.directory.url}")
        return Filing(key.status, f"{stamp(key.created_at)} {key.id}", names)

    def by_hash(self, key_hash: str) -> ApiKey | None:
        return self._named(f"hash#{key_hash}")

    def by_directory(self, url: str) -> ApiKey | None:
        """`url` is that of the key set itself, with its host in lower case and no default port."""
        return self._named(f"directory#{url}")
