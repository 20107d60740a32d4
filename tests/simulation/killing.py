"""Real processes: load a live sandbox while its functions are killed with SIGKILL. Linux only.

    python -m tests.simulation.killing

Leases run out in real time, so it takes several minutes.
"""

import os
import random
import signal
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from sekisho.core.errors import Unavailable
from sekisho.feed.operating import add_partner
from sekisho.feed.partner import Partner as PartnerFile
from sekisho.feed.status import find_tasks
from sekisho.sandbox.running import sandbox
from sekisho.sandbox.serving import serve
from tests.simulation.checker import FINAL
from tests.simulation.outsiders import Partner, Platform, Publisher
from tests.support.api import Api
from tests.support.entries import all_posted
from tests.support.waiting import eventually

TASKS, CRAWLS, FREE_TIER = 300, 600, 100


def children(pid):
    threads = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for listing in threads for child in listing.read_text().split()]


def kill_until(stopped, kills):
    """The emulator is this process's child, and its children are the functions."""
    dice = random.Random(1)
    while not stopped.wait(dice.uniform(0.2, 0.8)):
        with suppress(OSError, IndexError):
            workers = [worker for child in children(os.getpid()) for worker in children(child)]
            os.kill(victim := dice.choice(workers), signal.SIGKILL)
            kills.append(victim)


def crawl(client, number):
    """A crawler that retries under one request id until it has the page."""
    headers = {"X-Request-Id": f"request-{number}"}
    reply = eventually(
        lambda: (got := client.get(f"/{number}", headers=headers)).is_success and got
    )
    return reply.headers["X-HackII-Crawl-Id"], reply.headers["X-HackII-Charge-Status"]


def main(parts):
    running = parts.enter_context(sandbox(Path(parts.enter_context(TemporaryDirectory()))))
    stack, api = running.stack, Api.in_sandbox(running)
    feed = stack.runtime("executor")
    partner, publisher = Partner(), Publisher(lambda crawl_id: True)
    gateway_url, provider_url, origin, receiver = (
        parts.enter_context(serve(app))
        for app in (partner, Platform(lambda task: False), publisher.origin, publisher.receiver)
    )
    model = {"platform": "openai_compatible", "model": "sample", "base_url": provider_url}
    file = {"name": "acme", "gateway_url": gateway_url, "gateway_token": "sample", "fee_jpy": "2.5"}
    add_partner(
        feed, PartnerFile.model_validate(file | {"gateway_qps": 20, "models": {"chat": model}})
    )
    partner.tasks += [
        {"taskId": f"t{n}", "brand": "Kumo", "prompt": f"t{n}", "model": "chat"}
        for n in range(TASKS)
    ]
    site, key = api.site(origin=origin), api.key(approved=False)
    api.put(f"/sites/{site['site_id']}/webhook", site["owner_token"], {"url": receiver})
    limits = {"free_tier_limit": FREE_TIER, "key_rps": 1000, "ip_rpm": 100_000}
    api.post(f"/api-keys/{key['api_key_id']}/approve", api.operator, limits)
    headers = {"Host": "news.example", "X-HackII-API-Key": key["api_key"]}
    client = httpx.Client(base_url=running.edge_url, headers=headers, timeout=60)

    stopped, kills = threading.Event(), []
    with ThreadPoolExecutor(6) as pool:
        pool.submit(kill_until, stopped, kills)
        pool.submit(stack.invoke, "poller", {"manual": True})
        try:
            served = dict(pool.map(lambda number: crawl(client, number), range(CRAWLS)))
        finally:
            stopped.set()
    billable = {crawl_id for crawl_id, charge in served.items() if charge == "billable"}

    def settled():
        with suppress(Unavailable):
            for job in ("poller", "sweeper", "reconcile"):
                stack.invoke(job, {"manual": True})
        resting = [task for task in find_tasks(feed) if task.state in (*FINAL, "in_doubt")]
        return len(resting) == TASKS and billable <= {
            hook["crawl_id"] for hook in publisher.webhooks
        }

    eventually(settled, timeout_s=1200)
    entries = [each.entry for each in all_posted(feed)]
    states = {task.task_id: str(task.state) for task in find_tasks(feed)}
    received = Counter(result["taskId"] for result in partner.results)
    print(f"{len(kills)} kills:", dict(Counter([*states.values(), *served.values()])))

    assert set(received.values()) == {1}
    billed = [entry.detail["task_id"] for entry in entries if entry.terms.source == "feed"]
    assert sorted(billed) == sorted(name for name in received if states[name] == "acked")
    booked = {
        e.id: "free" if e.terms.free else "billable" for e in entries if e.terms.source == "crawl"
    }
    assert booked == {crawl_id: charge for crawl_id, charge in served.items() if charge != "none"}
    subprocess.run(
        [sys.executable, "-m", "sekisho", "audit", "--local", running.directory], check=True
    )


if __name__ == "__main__":
    with ExitStack() as exits:
        main(exits)
