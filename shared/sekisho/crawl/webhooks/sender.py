"""Signing a delivery, and trying it once."""

import base64
import hmac

from standardwebhooks import Webhook

from sekisho.core.messages import JSON_TYPE, Reply, Request
from sekisho.core.outbound import HttpError
from sekisho.core.runtime import Runtime
from sekisho.crawl.stack_secret import StackSecret
from sekisho.crawl.webhooks.deliveries import Attempt, Delivery
from sekisho.crawl.webhooks.endpoints import Endpoint

TIMEOUT_S = 15
_MAX_REPLY_BYTES = 65_536


class Sender:
    def __init__(self, runtime: Runtime) -> None:
        self._signing_key = StackSecret(runtime, "WEBHOOK_KEY_SECRET")
        self._runtime = runtime

    def secret(self, salt: str) -> str:
        derived = hmac.digest(self._signing_key.value().encode(), salt.encode(), "sha256")
        return f"whsec_{base64.b64encode(derived).decode()}"

    def attempt(self, endpoint: Endpoint, delivery: Delivery) -> Attempt:
        clock = self._runtime.clock
        request, at = self._signed(endpoint, delivery), clock.now()
        try:
            reply = self._status_of(request)
        except HttpError as error:
            return Attempt(at, error=str(error), timed_out=error.timed_out)
        return Attempt(at, reply.status, retry_after_s=int(reply.retry_after_s(clock.time()) or 0))

    def _status_of(self, request: Request) -> Reply:
        """The status is the answer, whatever becomes of the body after it."""
        reply = None
        try:
            with self._runtime.http.stream(
                request, timeout_s=TIMEOUT_S, max_bytes=_MAX_REPLY_BYTES
            ) as (reply, chunks):
                b"".join(chunks)  # read to its end, the connection can be used again
        except HttpError:
            if not reply:
                raise
        return reply

    def _signed(self, endpoint: Endpoint, delivery: Delivery) -> Request:
        now, body = self._runtime.clock.now(), delivery.body.encode()
        secrets = [self.secret(endpoint.salt)]
        if now.timestamp() < endpoint.old_salt_until:
            secrets.append(self.secret(endpoint.old_salt))
        standard = (Webhook(secret).sign(delivery.id, now, delivery.body) for secret in secrets)
        plain = hmac.digest(secrets[0].encode(), body, "sha256").hex()
        headers = [
            JSON_TYPE,
            ("User-Agent", "Sekisho-Webhooks"),
            ("X-HackII-Signature", f"sha256={plain}"),
            ("webhook-id", delivery.id),
            ("webhook-timestamp", str(int(now.timestamp()))),
            ("webhook-signature", " ".join(standard)),
        ]
        return Request("POST", endpoint.url, headers, body)
