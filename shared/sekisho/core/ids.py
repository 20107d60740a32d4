"""Identifiers, secret tokens and the hashes that are stored in their place."""

import hashlib
import secrets


def new_id(prefix: str) -> str:
    """A public name such as `site_3f9c...`, with 96 random bits."""
    return f"{prefix}_{secrets.token_hex(12)}"


def new_token(prefix: str) -> str:
    """A secret with 192 random bits: too many to guess, so a plain hash protects it."""
    return f"{prefix}_{secrets.token_hex(24)}"


def digest(data: str | bytes) -> str:
    """Hex SHA-256."""
    raw = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    return hashlib.sha256(raw).hexdigest()
