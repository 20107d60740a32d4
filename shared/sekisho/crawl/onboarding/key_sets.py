"""Reading a Web Bot Auth key directory, which is a JSON Web Key Set."""

import base64
import hashlib
from decimal import Decimal
from typing import Any

from sekisho.core import jsontext
from sekisho.core.errors import Invalid

MAX_KEYS = 32

# RFC 7638 hashes exactly these members. Nothing else is kept.
_MEMBERS = {"OKP": ("crv", "kty", "x"), "RSA": ("e", "kty", "n")}
_RSA_BITS = range(2048, 8193)

# RFC 9421 prints the private halves of these, so anybody could sign with them.
PUBLISHED_TEST_KEYS = (
    "poqkLGiymh_W0uP6PZFw-dvez3QJT5SolqXBCW38r0U",
    "oD0HwocPBSfpNy5W3bpJeyFGY_IQ_YpqxSjQ3Yd-CLA",
)


def read_key_set(body: bytes, now: float) -> dict[str, dict[str, str]]:
    """The usable public keys by thumbprint. As RFC 7517 asks, the others are passed over."""
    document = jsontext.loads(body)
    listed = document.get("keys") if isinstance(document, dict) else None
    if not isinstance(listed, list):
        raise Invalid('a key directory is a JSON object with a list named "keys"')
    if len(listed) > MAX_KEYS:
        raise Invalid(f"a key directory can list {MAX_KEYS} keys at most")
    usable = (_public_key(key, now) for key in listed if isinstance(key, dict))
    return {_thumbprint(key): key for key in usable if key}


def _public_key(listed: dict[str, Any], now: float) -> dict[str, str] | None:
    from jwt import PyJWK, PyJWTError  # slow to import, and few requests need it

    key = {name: listed.get(name, "") for name in _MEMBERS.get(str(listed.get("kty")), ())}
    expired = isinstance(expiry := listed.get("exp"), int | Decimal) and expiry <= now
    has_private_half = "d" in listed
    if expired or has_private_half or not all(isinstance(value, str) for value in key.values()):
        return None
    try:
        parsed = PyJWK(key).key
    except (PyJWTError, ValueError):
        return None
    strong = parsed.key_size in _RSA_BITS if key["kty"] == "RSA" else key["crv"] == "Ed25519"
    return key if strong and all(value.isascii() for value in key.values()) else None


def _thumbprint(key: dict[str, str]) -> str:
    hashed = hashlib.sha256(jsontext.canonical(key)).digest()
    return base64.urlsafe_b64encode(hashed).rstrip(b"=").decode()
