"""One seeded run of the real handlers: some work under faults, then calm until all is settled."""

import random
from collections import defaultdict
from contextlib import suppress
from unittest import mock

from sekisho.core.errors import Unavailable
from sekisho.crawl.proxy.after_reply import AfterReply
from sekisho.crawl.webhooks.endpoints import Endpoints
from sekisho.feed.doubts import Action, Doubts
from sekisho.feed.operating import add_partner
from sekisho.feed.partner import Partner as PartnerFile
from sekisho.feed.status import find_tasks
from sekisho.feed.tasks import Tasks
from sekisho.ledger.books import Books
from tests.simulation.faults import Crash, Faults, FaultyClient, faulty_app
from tests.simulation.outsiders import PROTOCOLS, Partner, Platform, Publisher, Receipt
from tests.simulation.stores import DirectDynamoDb, MemorySsm
from tests.support.clock import FakeClock
from tests.support.crawl import Gateway, charge
from tests.support.queues import FakeSqs, sqs_event
from tests.support.world import World

START = "2026-05-31T23:55:00+09:00"  # so that runs cross midnight, a month's end and its close
FEE_JPY = "2.5"
FREE_TIER = 2
CAP_MICRO_YEN = 6_000_000

JOBS = ("poller", "sweeper", "reconcile", "close")
CONSUMERS = ("executor", "courier", "meter", "webhooks")


class UnrulySqs(FakeSqs):
    """Duplicates, delays and reorders messages, as a standard queue may."""

    def __init__(self, clock, chance):
        super().__init__(clock)
        self.chance = chance

    def add(self, url, body, delay_s=0):
        copies = self.chance.choice([1, 1, 1, 2, 3]) if self.chance else 1
        for _ in range(copies):
            super().add(
                url, body, delay_s + (self.chance.choice([0, 0, 0, 5, 400]) if self.chance else 0)
            )

    def visible(self, url):
        waiting = list(super().visible(url))
        return iter(self.chance.sample(waiting, len(waiting)) if self.chance else waiting)


class Run(World):
    def __init__(self, deployment, tables, choose, seed=None, protocol="plain"):
        super().__init__(deployment)
        self.chance = random.Random(seed or 0)
        self.clock = self.web.clock = FakeClock(START, seed or 0)
        self.sqs = UnrulySqs(self.clock, None if seed is None else self.chance)
        self.faults = Faults(choose, self._interleave)
        stores = {"dynamodb": DirectDynamoDb(tables), "sqs": self.sqs, "ssm": MemorySsm()}
        self.clients = {
            name: FaultyClient(name, each, self.faults) for name, each in stores.items()
        }
        self._idle = defaultdict(list)
        self.receipts = []
        self._set_up_feed(protocol)
        self._set_up_crawl()

    def _host(self, host, app):
        self.web.hosts[host] = faulty_app(host, app, self.faults)

    def _set_up_feed(self, protocol):
        self.feed = self.runtime("executor", as_operator=True)
        self.partner, self.platform = Partner(protocol), Platform(self._has_answer)
        self._host("partner.example", self.partner)
        self._host("ai.example", self.platform)
        model = {
            "platform": "openai_compatible",
            "model": "sample",
            "base_url": "https://ai.example/v1",
        }
        file = {
            "name": "acme",
            "gateway_url": "https://partner.example/v1",
            "gateway_token": "sample",
        }
        file |= {"fee_jpy": FEE_JPY, "models": {"chat": model | {"api_key": "sample"}}}
        add_partner(self.feed, PartnerFile.model_validate(file | {"protocol": PROTOCOLS[protocol]}))

    def _set_up_crawl(self):
        self.gateway = Gateway(self)
        self.gateway.instances = [self._proxy]
        self.books = Books(self.gateway.operator)
        self.publisher = Publisher(self._is_in_ledger)
        self.site = self.gateway.site()
        self._host("origin.news.example", self.publisher.origin)
        self._host("hooks.example", self.publisher.receiver)
        Endpoints(self.runtime("api", as_operator=True)).point_at(
            self.site, "https://hooks.example/in"
        )
        roomy = {"free_tier_limit": FREE_TIER, "key_rps": 10_000, "ip_rpm": 100_000}
        self.keys = [
            self.gateway.key(**roomy),
            self.gateway.key(**roomy, monthly_cap_micro_yen=CAP_MICRO_YEN),
        ]

    # ---- What outsiders do ----

    def offer(self, name, model="chat"):
        self.partner.tasks.append({"taskId": name, "brand": "Kumo", "prompt": name, "model": model})

    def crawl(self, key_number, path, request_id=""):
        key, secret = self.keys[key_number]
        injected = len(self.faults.injected)
        reply = self.gateway.get(path, secret, {"X-Request-Id": request_id} if request_id else {})
        troubled = len(self.faults.injected) > injected
        crawl_id = reply.header("x-hackii-crawl-id")
        self.receipts.append(
            Receipt(key.id, path, request_id, reply.status, charge(reply), crawl_id, troubled)
        )
        return reply

    def settle_doubts(self):
        """The operator asks the partner about each task in doubt."""
        received = {result["taskId"] for result in self.partner.results}
        for task in self.tasks():
            if task.state == "in_doubt":
                action = Action.DELIVERED if task.task_id in received else Action.RESEND
                Doubts(self.feed).resolve("acme", task.task_id, action, by="operator")

    def tasks(self):
        return find_tasks(self.feed)

    # ---- What AWS does ----

    def turn(self, function):
        """One scheduled run, or one batch from each of the function's queues. False if idle."""
        if function in JOBS:
            self._attempt(function, {"manual": True})
            return True
        busy = False
        for url, batch_size, attributes in self.deployment.mappings(function):
            if batch := self._receive(url, batch_size, attributes):
                busy = True
                if (reply := self._attempt(function, sqs_event(batch))) is not None:
                    self._acknowledge(url, batch, reply)
        return busy

    def round(self, after_s=0):
        self.clock.sleep(after_s)
        for job in JOBS:
            self.turn(job)
            for _ in range(200):
                if not [function for function in CONSUMERS if self.turn(function)]:
                    break

    def calm_down(self):
        """Without faults, let every lease, back-off and visibility timeout run out."""
        self.faults.choose, self.sqs.chance = lambda *_: None, None
        for after_s in (0, 60, 900, 900, 3600, 7200, 7200):
            self.round(after_s)
        for _ in range(20):
            if not any(self.sqs.messages.values()):
                break
            self.round(7200)

    def _interleave(self, seconds):
        self.round()
        if seconds:
            self.round(seconds)

    def _attempt(self, function, event, then=lambda: None):
        """The result, or None if the invocation failed. An instance that crashed is not reused."""
        idle = self._idle[function]
        handle = idle.pop() if idle else self.cold_start(function)
        deadline = self.clock.deadline(self.deployment.configuration(function)["Timeout"])
        result = None
        with suppress(Crash):
            with suppress(Unavailable):
                result = self.faults.invocation(handle, event, deadline)
                self.faults.invocation(then)
            idle.append(handle)
        return result

    def _proxy(self, event, _deadline):
        """As on Lambda, where the proxy's extension does its work after the reply has left."""
        later, run = [], AfterReply._run
        with mock.patch.object(AfterReply, "_run", lambda *arguments: later.append(arguments)):
            result = self._attempt("proxy", event, then=lambda: [run(*each) for each in later])
        return result or {"statusCode": 502, "headers": {}, "cookies": [], "body": ""}

    def _has_answer(self, task_id):
        with self.faults.paused():
            return any(task.voucher for task in Tasks(self.feed).with_id("acme", task_id))

    def _is_in_ledger(self, crawl_id):
        with self.faults.paused():
            return bool(self.books.find([crawl_id]))
