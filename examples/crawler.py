"""A crawler that pays for pages until its budget runs out.

    SEKISHO_KEY=hk_live_... python crawler.py --budget 5 https://news.example/a https://news.example/b

It offers 0 yen at first, so the gateway quotes a price. If the budget allows, it accepts.
It needs httpx.
"""

import argparse
import os
import uuid
from decimal import Decimal

import httpx


def yen(header: str) -> Decimal:
    return Decimal(header.removeprefix("JPY "))


def crawl(client: httpx.Client, urls: list[str], budget: Decimal) -> Decimal:
    spent = Decimal(0)
    for url in urls:
        reply = client.get(url, headers={"crawler-max-price": "JPY 0"})
        if reply.status_code == 402 and (quote := reply.headers.get("crawler-price")):
            if spent + yen(quote) > budget:
                print(f"{url}: skipped, {quote} is more than is left")
                continue
            # With a request id, sending this again after a timeout cannot be charged twice.
            accept = {"crawler-exact-price": quote, "X-Request-Id": str(uuid.uuid4())}
            reply = client.get(url, headers=accept)
        charged = yen(reply.headers.get("crawler-charged", "0"))
        spent += charged
        print(f"{url}: {reply.status_code}, {len(reply.content)} bytes, {charged} yen")
    return spent


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Crawl within a budget.")
    parser.add_argument("--budget", type=Decimal, required=True, help="in yen")
    parser.add_argument("urls", nargs="+")
    arguments = parser.parse_args()
    with httpx.Client(
        headers={"X-HackII-API-Key": os.environ["SEKISHO_KEY"]}, timeout=35
    ) as client:
        print(f"spent {crawl(client, arguments.urls, arguments.budget)} of {arguments.budget} yen")
