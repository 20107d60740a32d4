"""DynamoDB's item calls for less processor time.

Our requests are already in DynamoDB's JSON, so botocore's walk of each request and reply adds
nothing. This signs and sends them with botocore's own parts. Whatever is not a plain answer, such
as a throttle or a lost reply, is asked again through the full client, which retries and explains.
"""

import uuid
import zlib
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.exceptions import BotoCoreError, ClientError

_OPERATIONS = {
    "batch_get_item": "BatchGetItem",
    "delete_item": "DeleteItem",
    "get_item": "GetItem",
    "put_item": "PutItem",
    "query": "Query",
    "scan": "Scan",
    "transact_write_items": "TransactWriteItems",
    "update_item": "UpdateItem",
}
_REFUSALS = (  # `Table` deals with these itself
    "ConditionalCheckFailedException",
    "TransactionCanceledException",
    "TransactionConflictException",
)


class DynamoDb:
    """Like the client that it wraps, but binaries come in base64, and only `before-send` fires."""

    def __init__(self, client: Any, credentials: Credentials) -> None:
        self._client, self._credentials = client, credentials
        self._url = f"{client.meta.endpoint_url.rstrip('/')}/"
        # Private, but the only way to share its timeouts, proxies, certificates and connections.
        self._http = client._endpoint.http_session

    def __getattr__(self, name: str) -> Any:
        return partial(self._call, name) if name in _OPERATIONS else getattr(self._client, name)

    def _call(self, name: str, **request: Any) -> Any:
        if name == "transact_write_items":  # so that asking again cannot apply it twice
            request.setdefault("ClientRequestToken", str(uuid.uuid4()))
        operation = _OPERATIONS[name]
        with suppress(BotoCoreError, msgspec.DecodeError, UnicodeError):
            response = self._send(operation, request)
            reply = msgspec.json.decode(response.content)
            if response.status_code == 200 and _is_intact(response):
                return reply
            if (code := reply.get("__type", "").rpartition("#")[2]) in _REFUSALS:
                error = {"Code": code, "Message": reply.get("message") or reply.get("Message")}
                raise ClientError(reply | {"Error": error}, operation)
        return getattr(self._client, name)(**request)

    def _send(self, operation: str, request: dict[str, Any]) -> Any:
        headers = {
            "Content-Type": "application/x-amz-json-1.0",
            "X-Amz-Target": f"DynamoDB_20120810.{operation}",
        }
        signed = AWSRequest("POST", self._url, headers, msgspec.json.encode(request))
        keys = self._credentials.get_frozen_credentials()
        SigV4Auth(keys, "dynamodb", self._client.meta.region_name).add_auth(signed)
        prepared, hook = signed.prepare(), f"before-send.dynamodb.{operation}"
        _, response = self._client.meta.events.emit_until_response(hook, request=prepared)
        return response or self._http.send(prepared)


def _is_intact(response: Any) -> bool:
    checksum = response.headers.get("x-amz-crc32")
    return checksum is None or int(checksum) == zlib.crc32(response.content)
