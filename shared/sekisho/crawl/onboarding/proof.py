"""Proof that an account controls a host: a TXT record, or a well-known file."""

from dataclasses import dataclass
from enum import StrEnum

from sekisho.core.messages import Request
from sekisho.core.outbound import HttpError
from sekisho.core.runtime import Runtime
from sekisho.crawl.onboarding.addresses import host_of

FILE_PATH = "/.well-known/sekisho-verification.txt"

_TIMEOUT_S = 5
_MAX_FILE_BYTES = 16_384


class Method(StrEnum):
    DNS = "dns"
    FILE = "file"


@dataclass(frozen=True)
class Challenge:
    """Publish `value` in a TXT record at `txt_name`, or as a line of the file at `file_url`."""

    value: str
    txt_name: str
    file_url: str


@dataclass(frozen=True)
class Finding:
    """`method` is None if nothing proved the claim, and `detail` then says what was met."""

    method: Method | None
    detail: str = ""


def challenge(account_id: str, origin: str) -> Challenge:
    return Challenge(
        f"sekisho-verification={account_id}", f"_sekisho.{host_of(origin)}", origin + FILE_PATH
    )


def look_for(runtime: Runtime, wanted: Challenge) -> Finding:
    if not (in_dns := _fault_in_dns(wanted)):
        return Finding(Method.DNS)
    if not (in_file := _fault_in_file(runtime, wanted)):
        return Finding(Method.FILE)
    return Finding(None, f"{wanted.value} was not found: {in_dns}, and {in_file}")


def _fault_in_dns(wanted: Challenge) -> str:
    import dns.exception
    import dns.resolver  # slow to import, and few requests need it

    try:
        records = dns.resolver.resolve(f"{wanted.txt_name}.", "TXT", lifetime=_TIMEOUT_S)
    except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
        return f"there is no TXT record at {wanted.txt_name}"
    except dns.exception.DNSException:
        return f"DNS gave no answer for {wanted.txt_name}"
    # Some DNS consoles keep the quotation marks that were typed around a value.
    values = {b"".join(record.strings).strip(b'" ') for record in records}
    return "" if wanted.value.encode() in values else f"{wanted.txt_name} holds other values"


def _fault_in_file(runtime: Runtime, wanted: Challenge) -> str:
    request = Request("GET", wanted.file_url, {"User-Agent": "Sekisho-Verification"})
    try:
        reply = runtime.http.send(request, timeout_s=_TIMEOUT_S, max_bytes=_MAX_FILE_BYTES)
    except HttpError as error:
        return f"the file could not be fetched ({error})"
    if reply.status != 200:
        return f"{wanted.file_url} answered {reply.status}, not 200"
    lines = reply.body.decode("utf-8-sig", errors="replace").split()
    return "" if wanted.value in lines else f"{wanted.file_url} holds something else"
