"""One loopback server that plays an origin, DynamoDB, SQS, a facilitator and the Extensions API.

It only waits and gives fixed answers, so it takes next to none of the processor from what is timed.
"""

import asyncio
import json
import selectors
import socket
import subprocess
import sys
import time
from base64 import urlsafe_b64encode
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from benchmarks.gateway.cores import keep_to_core
from sekisho.core.items import encode, to_item
from sekisho.crawl.keys import ApiKey, Directory, KeyStatus
from sekisho.crawl.sites import PathPrice, Policy, Site, SiteStatus

STORE_S = FACILITATOR_S = 0.005
QUEUE_S = 0.015
NETWORK = "eip155:84532"
SIGNING_KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))
_SLICE = 256 * 1024


@contextmanager
def standins() -> Iterator[str]:
    """Run them in a process of their own, and give its `host:port`."""
    with subprocess.Popen([sys.executable, "-m", __name__], stdout=subprocess.PIPE) as process:
        try:
            yield process.stdout.readline().decode().strip()
        finally:
            process.kill()


class Server:
    def __init__(self) -> None:
        self.address = ""
        self.free_tier_limit = 0
        self.hits: Counter[str] = Counter()
        self.parked: asyncio.Queue[asyncio.Event] = asyncio.Queue()

    async def run(self) -> None:
        server = await asyncio.start_server(self.converse, "127.0.0.1", 0)
        if sys.platform == "linux":  # BBR paces even loopback, and holds some pages for 100 ms
            server.sockets[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")
        self.address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        print(self.address, flush=True)
        await server.serve_forever()

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().splitlines()
                began = time.perf_counter()
                headers = dict(line.lower().split(": ", 1) for line in lines if ": " in line)
                sent = await reader.readexactly(int(headers.get("content-length", 0)))
                body = await self.answer(first.split()[1], headers.get("x-amz-target", ""), sent)
                writer.write(
                    b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
                    b"Lambda-Extension-Identifier: 1\r\nX-Took: %f\r\nContent-Length: %d\r\n\r\n%b"
                    % (time.perf_counter() - began, len(body), body[:_SLICE])
                )
                # In slices, or asyncio would first copy a large page, and that would be timed.
                for start in range(_SLICE, len(body), _SLICE):
                    await writer.drain()
                    writer.write(memoryview(body)[start : start + _SLICE])

    async def answer(self, path: str, operation: str, sent: bytes) -> bytes:
        match path.strip("/").split("/"):
            case ["articles", delay_ms, size]:
                await asyncio.sleep(int(delay_ms) / 1000)
                return _page(int(size))
            case ["free-tier", limit]:
                self.free_tier_limit = int(limit)
            case [_, "extension", "event", "next"]:
                await self.parked.put(invoked := asyncio.Event())
                await invoked.wait()
            case ["invoke"]:  # as Lambda does, wait until the extension has asked for the next
                (await self.parked.get()).set()
            case ["supported"]:
                return _json(kinds=[{"x402Version": 2, "scheme": "exact", "network": NETWORK}])
            case ["verify" | "settle"]:
                await asyncio.sleep(FACILITATOR_S)
                return _json(isValid=True, success=True, transaction="0x1", network=NETWORK)
            case _ if operation.startswith("amazonsqs"):
                await asyncio.sleep(QUEUE_S)
            case _ if operation.startswith("dynamodb"):
                await asyncio.sleep(STORE_S)
                request = json.loads(sent)
                name = request.get("Key", {}).get("pk", {}).get("S", "")
                if operation.endswith("getitem"):
                    return _json(Item=self.item(name))
                if name.startswith("window#"):
                    added = request["UpdateExpression"].split()[-1]
                    self.hits[name] += int(request["ExpressionAttributeValues"][added]["N"])
                    return _json(Attributes={"hits": {"N": str(self.hits[name])}})
                return _json(Items=[])
        return b"{}"

    def item(self, name: str) -> dict[str, object]:
        """Every site and key exists, with every feature turned on and the default limits."""
        kind, _, value = name.partition("#")
        common = {"id": f"{kind}_{hash(value):x}", "created_at": datetime(2026, 1, 1, tzinfo=UTC)}
        if kind == "domain":
            site = Site(
                **common,
                domain=value,
                origin=f"http://{self.address}",
                owner_email="",
                plan="",
                token_hash="",
                status=SiteStatus.ACTIVE,
                policy=Policy.PAYWALL,
                path_prices=tuple(PathPrice(f"/section{n}/*.html", 3_000_000) for n in range(10)),
            )
            return encode(to_item(site))
        if kind not in ("hash", "directory"):
            return {}
        public = urlsafe_b64encode(SIGNING_KEY.public_key().public_bytes_raw()).decode()
        key = ApiKey(
            **common,
            key_hash=value,
            company_name="",
            contact_email="",
            crawler_models=("openai_gpt",),
            expected_monthly_crawls=0,
            billing_plan="",
            status=KeyStatus.ACTIVE,
            free_tier_limit=self.free_tier_limit,
            monthly_cap_micro_yen=10**15,
            directory=Directory(url=value, public_keys={"k": {"kty": "OKP", "x": public}}),
        )
        return encode(to_item(key))


@cache
def _page(size: int) -> bytes:
    return b"x" * size


def _json(**members: object) -> bytes:
    return json.dumps(members).encode()


if __name__ == "__main__":
    keep_to_core(0)
    # The default selector, epoll, would round each wait up to a whole millisecond.
    asyncio.SelectorEventLoop(selectors.SelectSelector()).run_until_complete(Server().run())
