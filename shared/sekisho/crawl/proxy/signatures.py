"""Web Bot Auth: RFC 9421 signatures made with keys from a directory that the signer publishes.

Imported on the first signed request, so that other cold starts do not load `cryptography`.
"""

from base64 import urlsafe_b64decode
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import http_sf
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ed25519, padding, rsa
from cryptography.hazmat.primitives.hashes import SHA512

from sekisho.core.ids import digest
from sekisho.crawl.keys import DIRECTORY_PATH
from sekisho.crawl.proxy.offers import PRICE_HEADERS
from sekisho.crawl.proxy.refusals import Refusal
from sekisho.crawl.proxy.visit import Visit

TAG = "web-bot-auth"
MAX_HEADER_CHARS = 4096
CLOCK_SKEW_S = 30

_AGENT = "signature-agent"
_ALGORITHMS = {"OKP": "ed25519", "RSA": "rsa-pss-sha512"}


@dataclass(frozen=True)
class Signature:
    """`base` is the text that was signed. `directory` is empty if the signer names none."""

    directory: str
    key_id: str
    algorithm: str
    created: int
    expires: int
    nonce: str
    covered: frozenset[str]
    base: bytes
    value: bytes

    def check(self, visit: Visit, now: float, longest_s: int) -> None:
        """Everything but the cryptography. Raises `Refusal`."""
        if self.covered.isdisjoint(("@authority", "@target-uri")):
            raise _invalid("it must cover @authority or @target-uri")
        for name in PRICE_HEADERS:
            if name in visit.headers and name not in self.covered:
                raise Refusal(400, f"The signature must cover {name}.", error="StrongAuthRequired")
        if self.expires - self.created > longest_s:
            raise _invalid(f"it must expire within {longest_s} s of its creation")
        if not self.created - CLOCK_SKEW_S <= now <= self.expires:
            raise _invalid("it has expired, or is dated in the future")

    def verify(self, public_keys: Mapping[str, Mapping[str, str]]) -> None:
        """`public_keys` are JWKs by thumbprint. Raises `Refusal`."""
        if not (jwk := public_keys.get(self.key_id)):
            raise _invalid("its keyid is not in the directory as we last fetched it")
        if self.algorithm not in ("", _ALGORITHMS.get(jwk["kty"])):
            raise _invalid("its alg is not that of the key")
        try:
            if jwk["kty"] == "OKP":
                point = _from_base64url(jwk["x"])
                ed25519.Ed25519PublicKey.from_public_bytes(point).verify(self.value, self.base)
            else:
                numbers = rsa.RSAPublicNumbers(
                    *(int.from_bytes(_from_base64url(jwk[n])) for n in "en")
                )
                scheme = padding.PSS(padding.MGF1(SHA512()), padding.PSS.DIGEST_LENGTH)
                numbers.public_key().verify(self.value, self.base, scheme, SHA512())
        except (InvalidSignature, ValueError):
            raise _invalid("it does not match the request") from None

    @property
    def replay_key(self) -> str:
        """What may be accepted only once: the nonce, or without one, all that was signed."""
        return digest(f"{self.key_id} {self.nonce}" if self.nonce else self.base)


def read_signature(visit: Visit) -> Signature | None:
    """The first signature with Web Bot Auth's tag, unverified. Raises `Refusal`."""
    if f'"{TAG}"' not in visit.headers["signature-input"]:
        return None  # some other use of RFC 9421, which is the origin's business
    try:
        for label, member in _parsed(visit, "signature-input").items():
            if member[1].get("tag") == TAG:
                return _signature(visit, member, _parsed(visit, "signature")[label][0])
    except (LookupError, TypeError, ValueError):
        raise _invalid("its headers are malformed, or lack a part that it covers") from None
    return None


def _signature(visit: Visit, member: Any, value: object) -> Signature:
    components, parameters = _typed(member[0], list), member[1]
    lines = {http_sf.ser(each): _component(visit, *each) for each in components}
    if len(lines) < len(components):
        raise ValueError
    lines['"@signature-params"'] = http_sf.ser([member])
    agents = [options for name, options in components if name == _AGENT]
    return Signature(
        directory=_directory(visit, agents[0].get("key")) if agents else "",
        key_id=_typed(parameters["keyid"], str),
        algorithm=_typed(parameters.get("alg", ""), str),
        created=_typed(parameters["created"], int),
        expires=_typed(parameters["expires"], int),
        nonce=_typed(parameters.get("nonce", ""), str),
        covered=frozenset(name for name, options in components if not options),
        base="\n".join(f"{name}: {text}" for name, text in lines.items()).encode(),
        value=_typed(value, bytes),
    )


def _component(visit: Visit, name: str, options: dict[str, Any]) -> str:
    if options.keys() == {"key"}:
        return http_sf.ser([_parsed(visit, name)[options["key"]]])
    if options:
        raise ValueError
    if not _typed(name, str).startswith("@"):
        return visit.host if name == "host" else visit.headers[name].strip()
    authority, path = visit.host.removesuffix(":443"), visit.prefix + visit.path
    return {
        "@authority": authority,
        "@method": visit.method,
        "@scheme": visit.scheme,
        "@path": path,
        "@query": visit.query or "?",
        "@request-target": path + visit.query,
        "@target-uri": f"{visit.scheme}://{authority}{path}{visit.query}",
    }[name]


def _directory(visit: Visit, member: str | None) -> str:
    """The key set's URL, from the covered member of Signature-Agent or from its older form."""
    if visit.headers[_AGENT].lstrip().startswith('"'):
        agent, options = _parsed(visit, _AGENT, "item")
    else:
        members = _parsed(visit, _AGENT)
        agent, options = members[member or next(iter(members), "")]
    url = urlsplit(_typed(agent, str))
    kind = str(options.get("type", "directory"))
    if kind not in ("directory", "jwks_uri"):
        return ""
    path = DIRECTORY_PATH if url.path in ("", "/") else url.path
    query = url.query and f"?{url.query}"
    return f"{url.scheme}://{url.netloc.lower().removesuffix(':443')}{path}{query}"


def _parsed(visit: Visit, name: str, kind: str = "dictionary") -> Any:
    if len(text := visit.headers[name]) > MAX_HEADER_CHARS:
        raise _invalid(f"{name} is longer than {MAX_HEADER_CHARS:,} characters")
    return http_sf.parse(text.encode(), tltype=kind)


def _typed(value: object, kind: type) -> Any:
    if type(value) is not kind:
        raise TypeError
    return value


def _from_base64url(text: str) -> bytes:
    return urlsafe_b64decode(text + "==")


def _invalid(reason: str) -> Refusal:
    return Refusal(400, f"The signature is not valid: {reason}.", error="InvalidSignature")
