"""The x402 package's FastAPI middleware, which verifies and settles through a facilitator."""

import base64
import json
import os

import httpx
from fastapi import FastAPI, Response
from mangum import Mangum
from x402 import x402ResourceServer
from x402.http import FacilitatorConfig, HTTPFacilitatorClient
from x402.http.middleware.fastapi import payment_middleware
from x402.schemas import AssetAmount

from benchmarks.gateway.standins import NETWORK

URL = os.environ["AWS_ENDPOINT_URL"]
TERMS = {"scheme": "exact", "payTo": "0x" + "1" * 40, "price": "$0.01", "network": NETWORK}


class Exact:
    """In place of the package's EVM scheme, which does more and needs Ethereum libraries."""

    scheme = "exact"
    default_asset_transfer_method = "default"

    @property
    def payment_flows(self):
        return {"default": {"supported": ("authorization",), "default": "authorization"}}

    def parse_price(self, price, network):
        return AssetAmount(amount="10000", asset="0x" + "2" * 40)

    def enhance_payment_requirements(self, requirements, supported_kind, extensions):
        return requirements


server = x402ResourceServer(HTTPFacilitatorClient(FacilitatorConfig(url=URL)))
server.register(NETWORK, Exact())
app = FastAPI()
app.middleware("http")(payment_middleware({"GET /articles/*": {"accepts": TERMS}}, server))
origin = httpx.Client(base_url=URL)


@app.get("/{path:path}")
async def crawl(path: str) -> Response:
    page = origin.get(f"/{path}")
    return Response(page.content, page.status_code, {"x-took": page.headers["x-took"]})


async def with_raw_path(scope, receive, send):
    """The middleware reads `raw_path`, which Mangum leaves out."""
    await app(scope | {"raw_path": scope["path"].encode()}, receive, send)


handler = Mangum(with_raw_path, lifespan="off")


def payment_for(challenge: dict) -> dict[str, str]:
    """The header that accepts a 402's terms. The stand-in facilitator approves any payload."""
    required = json.loads(base64.b64decode(challenge["headers"]["payment-required"]))
    payment = {"x402Version": 2, "accepted": required["accepts"][0], "payload": {"signature": "0x"}}
    return {"payment-signature": base64.b64encode(json.dumps(payment).encode()).decode()}
