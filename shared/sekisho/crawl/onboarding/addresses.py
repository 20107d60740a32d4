"""Domains, URLs and e-mail addresses as people type them, each reduced to one spelling."""

import ipaddress
import re
import unicodedata
from dataclasses import dataclass
from urllib.parse import SplitResult, quote, urlsplit

import idna

from sekisho.core.errors import Invalid
from sekisho.core.network import is_allowed
from sekisho.crawl.keys import DIRECTORY_PATH

MAX_URL_LENGTH = 1000

_DEFAULT_PORTS = {"http": 80, "https": 443}
_HAS_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
_MAILBOX = re.compile(r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~.-]{1,64}")
_URL_PUNCTUATION = "%/?:@!$&'()*+,;=[]"


@dataclass(frozen=True)
class _Url:
    origin: str
    target: str
    encrypted_or_local: bool


def parse_domain(text: str) -> str:
    """Lower-case ASCII, from `Example.COM.`, `https://example.com/page` or `例え.テスト`."""
    return _domain_name(_split(text).hostname or "")


def parse_email(text: str) -> str:
    mailbox, _, host = _tidied(text).rpartition("@")
    if not _MAILBOX.fullmatch(mailbox):
        raise Invalid(f"{text[:40]!r} is not an e-mail address; write it like name@example.com")
    return f"{mailbox}@{_domain_name(host)}"


def parse_origin(text: str, *, allow_loopback: bool) -> str:
    url = _reachable(text, allow_loopback)
    if url.target != "/":
        raise Invalid(f"an origin has no path or query; write it as {url.origin}")
    return url.origin


def parse_webhook_url(text: str, *, allow_loopback: bool) -> str:
    url = _reachable(text, allow_loopback)
    if not url.encrypted_or_local:
        raise Invalid("the URL must start with https://")
    return url.origin + url.target


def parse_directory_url(text: str, *, allow_loopback: bool) -> str:
    """The URL of the key set itself. A bare origin stands for its well-known directory."""
    url = parse_webhook_url(text, allow_loopback=allow_loopback)
    return origin_of(url) + DIRECTORY_PATH if url == f"{origin_of(url)}/" else url


def origin_of(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"


def host_of(url: str) -> str:
    return urlsplit(url).hostname or ""


def _reachable(text: str, allow_loopback: bool) -> _Url:
    """Refuses early what is plainly private. Names are checked again at every connection."""
    parts = _split(text)
    host = parts.hostname or ""
    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        host, local = _domain_name(host), False
    else:
        if "%" in host or not is_allowed(str(address), allow_loopback=allow_loopback):
            raise Invalid(f"{host[:40]!r} is not a public address")
        host, local = f"[{address}]" if address.version == 6 else host, address.is_loopback
    port = "" if parts.port in (None, _DEFAULT_PORTS[parts.scheme]) else f":{parts.port}"
    target = quote((parts.path or "/") + (parts.query and f"?{parts.query}"), _URL_PUNCTUATION)
    if len(host) + len(target) > MAX_URL_LENGTH:
        raise _too_long()
    return _Url(f"{parts.scheme}://{host}{port}", target, local or parts.scheme == "https")


def _split(text: str) -> SplitResult:
    tidied = _tidied(text)
    try:
        parts = urlsplit(tidied if _HAS_SCHEME.match(tidied) else f"https://{tidied}")
        usable = parts.scheme in _DEFAULT_PORTS and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    # The text is not quoted back, since a URL can hold a password.
    if not usable or not tidied.isprintable() or " " in parts.netloc:
        raise Invalid("this is not a web address; write it like https://example.com")
    if "@" in parts.netloc:
        raise Invalid("a web address here cannot hold a user name or password")
    return parts


def _tidied(text: str) -> str:
    if len(text) > MAX_URL_LENGTH:
        raise _too_long()
    return unicodedata.normalize("NFKC", text).strip().strip("\ufeff\u200b")


def _too_long() -> Invalid:
    return Invalid(f"an address is limited to {MAX_URL_LENGTH:,} characters")


def _domain_name(host: str) -> str:
    try:
        name = idna.encode(host, uts46=True).decode().removesuffix(".")
    except UnicodeError:
        name = ""
    # A last label that starts with a digit would make 127.1 or 0x7f.0x1 a name.
    if "." not in name or not name.rpartition(".")[2][0].isalpha():
        raise Invalid(f"{host[:40]!r} is not a domain name; write it like example.com")
    return name
