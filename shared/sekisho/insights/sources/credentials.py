"""The operator's credentials for Meta and Google, as they are kept in the vault."""

import re
from datetime import UTC, datetime, time
from typing import Annotated, ClassVar, Self
from urllib.parse import urlsplit

import msgspec

from sekisho.core import jsontext
from sekisho.core.calendar import parse_day
from sekisho.core.errors import Invalid
from sekisho.core.vault import Vault
from sekisho.insights.sources.exchange import Failure, Kind, SourceError

GOOGLE_TOKEN_URL = "https://oauth2.googleapis.com/token"

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_Word = Annotated[str, msgspec.Meta(pattern=r"^[!-~]+\Z")]


class Credential(msgspec.Struct, frozen=True, kw_only=True):
    source: ClassVar[str]
    expected_file: ClassVar[str]
    base_url: str = ""

    @classmethod
    def parse(cls, file: bytes, base_url: str) -> Self:
        """From the file that the operator was given. Errors never quote a value."""
        try:
            given = msgspec.convert(jsontext.loads(file), dict[str, object])
            fields = {
                name: value.strip() if isinstance(value, str) else value
                for name, value in given.items()
                if value is not None
            }
            credential = msgspec.convert(fields | {"base_url": base_url.strip().rstrip("/")}, cls)
        except (Invalid, msgspec.ValidationError) as error:
            raise Invalid(f"the credentials file must be {cls.expected_file} ({error})") from None
        credential.check()
        return credential

    @classmethod
    def load(cls, vault: Vault) -> Self:
        if not (stored := vault.get(f"insights/{cls.source}")):
            missing = f"no {cls.source} credential is stored"
            raise SourceError(Failure.of(Kind.NOT_CONFIGURED, missing))
        return msgspec.json.decode(stored, type=cls)

    def store(self, vault: Vault) -> None:
        vault.put(f"insights/{self.source}", jsontext.dumps(self).decode())

    def check(self) -> None:
        if self.base_url:
            _check_url("--base-url", self.base_url)

    def root(self, usual_url: str, version: str) -> str:
        """Where paths begin. A base URL that ends in a version of its own keeps it."""
        url = self.base_url or usual_url
        return url if re.search(r"/v[0-9][\w.]*$", urlsplit(url).path) else f"{url}/{version}"

    def __repr__(self) -> str:
        return f"<{self.source} credential>"


class MetaCredential(Credential, frozen=True, kw_only=True):
    source = "meta"
    expected_file = 'like {"access_token": "...", "app_secret": "..."}'
    access_token: _Word
    app_secret: _Word
    expires_on: str = ""  # a date or "never", for a token whose end Meta will not tell

    def check(self) -> None:
        super().check()
        try:
            self.stated_expiry()
        except Invalid:
            raise Invalid('expires_on is a date such as 2026-05-31, or "never"') from None

    def stated_expiry(self) -> datetime | None:
        if self.expires_on.lower() in ("", "never"):
            return None
        return datetime.combine(parse_day(self.expires_on), time.min, UTC)


class GoogleCredential(Credential, frozen=True, kw_only=True):
    source = "ga4"
    expected_file = "a service account's JSON key"
    client_email: _Word
    private_key: str
    private_key_id: str = ""
    token_uri: str = GOOGLE_TOKEN_URL

    def check(self) -> None:
        super().check()
        _check_url("token_uri", self.token_uri)
        self.signed({})

    def signed(self, claims: dict[str, object]) -> str:
        import jwt  # a tenth of a second that the story collector need not pay

        headers = {"kid": self.private_key_id} if self.private_key_id else None
        try:
            return jwt.encode(claims, self.private_key, "RS256", headers)
        except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
            raise Invalid("private_key is not an RSA private key in PEM form") from None


def _check_url(name: str, url: str) -> None:
    try:
        parts = urlsplit(url)
        protected = parts.scheme == "https" or (
            parts.scheme == "http" and parts.hostname in _LOOPBACK
        )
        valid = (
            protected and parts.hostname and parts.port != 0 and not re.search(r"[^!-~]|[?#@]", url)
        )
    except ValueError:
        valid = False
    if not valid:
        raise Invalid(f"{name} must be an https URL with no query, since secrets are sent to it")
