"""Times one handler in a process of its own, as Lambda would run it: one request at a time."""

import base64
import http.client
import importlib
import itertools
import json
import os
import random
import secrets
import subprocess
import sys
import time
from dataclasses import asdict, dataclass, replace
from types import SimpleNamespace

from benchmarks.gateway.cores import keep_to_core

PROXY = "functions.proxy.handler"
INLINE = "benchmarks.gateway.inline_recipe"
X402 = "benchmarks.gateway.x402_recipe"
DIRECT = "direct"

_WARM_UP = 10
_ADDRESSES = itertools.cycle(range(1, 255))  # one alone may make only 100 requests a minute


@dataclass(frozen=True)
class Case:
    """`parties` is the number of keys, and of sites, that the requests are spread over."""

    handler: str = PROXY
    size: int = 45_000
    origin_ms: int = 30
    free: bool = False
    signed: bool = False
    parties: int = 1
    requests: int = 200


def environment(address: str, handler: str) -> dict[str, str]:
    tables = ("CRAWL", "COUNTERS", "ENTRIES", "BOOKS")
    return {
        **{name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ},
        **({"AWS_LAMBDA_RUNTIME_API": address} if handler == PROXY else {}),
        **{f"{table}_TABLE": table.lower() for table in tables},
        "AWS_ENDPOINT_URL": f"http://{address}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "ap-northeast-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        **_allocator_settings(),
        "STACK_NAME": "bench",
        "ALLOW_LOOPBACK": "true",
        "BILLING_TIME_ZONE": "Asia/Tokyo",
        "BILLING_QUEUE": f"http://{address}/000000000000/billing",
        "EDGE_SECRET": "secret",
        "API_URL": "https://api.example",
        "CRAWL_PRICE_JPY": "1.2",
        "CRAWL_MULTIPLIERS": "1,1,1.3",
        "PUBLISHER_SHARE_PERCENT": "70",
        "UNKEYED_RPM": "100",
        "SIGNATURE_LIFETIME_S": "600",
    }


def _allocator_settings() -> dict[str, str]:
    """The template's, for the rivals and the plain fetch too."""
    from sekisho.sandbox.deploy import read_template

    proxy = read_template()["Resources"]["ProxyFunction"]["Properties"]
    variables = proxy["Environment"]["Variables"]
    return {name: value for name, value in variables.items() if name.startswith("MALLOC_")}


def beyond_the_origin_ms(address: str, case: Case) -> list[float]:
    """For each request, the handler's time less the time that the origin says it took."""
    command = [sys.executable, "-m", __name__, address, json.dumps(asdict(case))]
    done = subprocess.run(
        command, env=environment(address, case.handler), stdout=subprocess.PIPE, check=True
    )
    return json.loads(done.stdout.splitlines()[-1])


def _event(case: Case, party: int, extra: dict[str, str]) -> dict:
    path, host = f"/articles/{case.origin_ms}/{case.size}", f"site{party}.example"
    headers = {
        "host": "api.example",
        "accept": "*/*",
        "user-agent": "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/1.2)",
        "crawler-max-price": "JPY 5",
        "x-request-id": secrets.token_hex(16),
        "cloudfront-viewer-tls": "TLSv1.3:TLS_AES_128_GCM_SHA256:connectionReused",
        "x-sekisho-secret": "secret",
        "x-sekisho-host": host,
        "x-sekisho-tenant": "paywall https://unused.example",
        "x-sekisho-target": path,
        "x-sekisho-method": "GET",
        "x-sekisho-address": f"203.0.113.{next(_ADDRESSES)}",
        "x-sekisho-time": str(int(time.time() * 1000)),
        "x-sekisho-visit": secrets.token_urlsafe(40),
        **(_signature(host) if case.signed else {"x-hackii-api-key": f"hk_live_{party}"}),
        **extra,
    }
    http = {"method": "GET", "path": path, "sourceIp": "198.51.100.1"}
    context = {"http": http, "timeEpoch": time.time() * 1000}
    return {"version": "2.0", "rawPath": path, "headers": headers, "requestContext": context}


def _signature(host: str) -> dict[str, str]:
    from benchmarks.gateway.standins import SIGNING_KEY

    agent, now = '"https://crawler.example"', int(time.time())
    parameters = (
        f'("@authority" "signature-agent";key="sig1" "crawler-max-price");created={now};'
        f'expires={now + 60};keyid="k";nonce="{secrets.token_hex(32)}";tag="web-bot-auth"'
    )
    base = (
        f'"@authority": {host}\n"signature-agent";key="sig1": {agent}\n'
        f'"crawler-max-price": JPY 5\n"@signature-params": {parameters}'
    )
    return {
        "signature-agent": f"sig1={agent}",
        "signature-input": f"sig1={parameters}",
        "signature": f"sig1=:{base64.b64encode(SIGNING_KEY.sign(base.encode())).decode()}:",
    }


def _time(address: str, case: Case) -> list[float]:
    keep_to_core(-1)
    control = http.client.HTTPConnection(address)

    def get(path: str) -> dict:
        control.request("GET", path)
        reply = control.getresponse()
        reply.read()
        return {"statusCode": reply.status, "headers": {"x-took": reply.headers["x-took"]}}

    get(f"/free-tier/{10**9 if case.free else 0}")
    context = SimpleNamespace(get_remaining_time_in_millis=lambda: 45_000)
    module = None if case.handler == DIRECT else importlib.import_module(case.handler)
    handle = module.handler if module else lambda event, _: get(event["rawPath"])
    extra = module.payment_for(handle(_event(case, 0, {}), context)) if case.handler == X402 else {}
    charge = ("free" if case.free else "billable") if case.handler == PROXY else None

    # Warming up meets each key and site once, without the origin's delay, and then runs the case.
    warm_up = [(replace(case, origin_ms=0), party) for party in range(case.parties)]
    warm_up += [(case, 0)] * _WARM_UP
    chosen = random.Random(0).choices(range(case.parties), k=case.requests)
    times = []
    for each, party in [*warm_up, *((case, party) for party in chosen)]:
        event = _event(each, party, extra)
        if case.handler == PROXY:
            get("/invoke")
        began = time.perf_counter()
        result = handle(event, context)
        took = time.perf_counter() - began
        if result["statusCode"] != 200 or result["headers"].get("x-hackii-charge-status") != charge:
            raise RuntimeError(f"{case} was not served and charged: {result['headers']}")
        times.append((took - float(result["headers"]["x-took"])) * 1000)
    if case.handler == PROXY:
        get("/invoke")
    return times[len(warm_up) :]


if __name__ == "__main__":
    print(json.dumps(_time(sys.argv[1], Case(**json.loads(sys.argv[2])))))
