"""The feed in a `World`, with a sample partner and a sample AI platform."""

from sekisho.feed.audit import audit_with_vouchers
from sekisho.feed.doubts import Doubts
from sekisho.feed.operating import add_partner
from sekisho.feed.partner import Partner
from sekisho.feed.status import find_tasks
from sekisho.sandbox.samples.gateways import SAMPLE_TOKEN, SampleGateway
from sekisho.sandbox.samples.provider import SampleProvider
from tests.support.entries import all_posted

MODEL = {
    "platform": "openai",
    "model": "gpt-6-luna",
    "api_key": "partner-key",
    "base_url": "https://ai.example/v1",
}


def offer(name, **fields):
    """A task whose id and prompt are both `name`."""
    return {"taskId": name, "brand": "Kumo", "prompt": name, "model": "chatgpt", **fields}


def settings(name="acme", **changes):
    return {
        "name": name,
        "gateway_url": f"https://{name}.example/v1",
        "gateway_token": SAMPLE_TOKEN,
        "fee_jpy": "2.5",
        "models": {"chatgpt": MODEL},
    } | changes


class Feed:
    def __init__(self, world):
        self.world = world
        self.provider = world.web.hosts["ai.example"] = SampleProvider(clock=world.clock)
        self.gateway = world.web.hosts["acme.example"] = SampleGateway(world.clock)

    @property
    def operator(self):
        return self.world.runtime("executor", as_operator=True)

    def add(self, name="acme", **changes):
        """Add or update a partner, and give its gateway."""
        add_partner(self.operator, Partner.model_validate(settings(name, **changes)))
        return self.world.web.hosts.setdefault(f"{name}.example", SampleGateway(self.world.clock))

    def pull(self, *offers):
        self.gateway.offer(*offers)
        return self.world.invoke("poller", {"manual": True})

    def flow(self):
        """Deliver every message that is visible now."""
        while self.world.deliver("executor") + self.world.deliver("courier"):
            pass

    def run(self, *offers):
        self.pull(*offers)
        self.flow()

    def wait(self, seconds):
        """Let time pass, without the sweeper."""
        self.world.clock.sleep(seconds)
        self.flow()

    def sweep(self, after_s=0):
        self.world.clock.sleep(after_s)
        summary = self.world.invoke("sweeper")
        self.flow()
        return summary

    def resolve(self, task_id, action, **options):
        Doubts(self.operator).resolve("acme", task_id, action, by="an operator", **options)
        self.flow()

    def tasks(self):
        return find_tasks(self.operator)

    def task(self, task_id):
        (task,) = [task for task in self.tasks() if task.task_id == task_id]
        return task

    def states(self):
        return {task.task_id: str(task.state) for task in self.tasks()}

    def entries(self):
        return [posted.entry for posted in all_posted(self.operator)]

    def billed(self):
        return sorted(entry.detail["task_id"] for entry in self.entries())

    def differences(self):
        return audit_with_vouchers(self.operator).differences


class Faulty:
    """An AWS client that lets `fault(write)` stand in for each call that mentions `word`."""

    def __init__(self, client, operation, word, fault):
        self._client, self._operation, self._word, self._fault = client, operation, word, fault

    def __getattr__(self, name):
        real = getattr(self._client, name)

        def call(**request):
            if name == self._operation and self._word in repr(request.get("Item", request)):
                return self._fault(lambda: real(**request))
            return real(**request)

        return call


def with_fault(feed, function, operation, word, fault):
    world = feed.world
    client = world.deployment.role_clients(function)("dynamodb")
    world.clients["dynamodb"] = Faulty(client, operation, word, fault)
    world.cold_start(function)
    try:
        world.deliver(function)
    finally:
        del world.clients["dynamodb"]
        world.cold_start(function)
