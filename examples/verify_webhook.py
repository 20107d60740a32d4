"""Verify a Sekisho webhook with the standard library alone.

Call either function with the body exactly as it arrived, before parsing it. To check a saved
delivery: WEBHOOK_SECRET=whsec_... python verify_webhook.py headers.json body.json
"""

import base64
import hmac
import json
import os
import sys
import time
from collections.abc import Mapping
from pathlib import Path

TOLERANCE_S = 300


def has_standard_signature(secret: str, headers: Mapping[str, str], body: bytes) -> bool:
    """Prefer this one: it covers the id and the time, and outlasts a rotation by a day."""
    timestamp = headers.get("webhook-timestamp", "")
    recent = range(int(time.time()) - TOLERANCE_S, int(time.time()) + TOLERANCE_S)
    if timestamp not in map(str, recent):
        return False
    key = base64.b64decode(secret.removeprefix("whsec_"))
    signed = f"{headers.get('webhook-id', '')}.{timestamp}.".encode() + body
    expected = b"v1," + base64.b64encode(hmac.digest(key, signed, "sha256"))
    offered = headers.get("webhook-signature", "").encode().split()
    return any(hmac.compare_digest(expected, signature) for signature in offered)


def has_hackii_signature(secret: str, headers: Mapping[str, str], body: bytes) -> bool:
    expected = "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()
    return hmac.compare_digest(expected.encode(), headers.get("x-hackii-signature", "").encode())


if __name__ == "__main__":
    saved_headers, saved_body = (Path(name).read_bytes() for name in sys.argv[1:])
    lower_case = {name.lower(): value for name, value in json.loads(saved_headers).items()}
    delivery = (os.environ["WEBHOOK_SECRET"], lower_case, saved_body)
    results = {
        "standard": has_standard_signature(*delivery),
        "hackii": has_hackii_signature(*delivery),
    }
    print(json.dumps(results))
    sys.exit(0 if all(results.values()) else 1)
