"""A publisher's webhook endpoint, and the passing of time around it."""

from datetime import UTC, datetime

from standardwebhooks import Webhook

from sekisho.core.messages import Reply
from tests.support.accounts import bill

HOOK = "/sites/me/webhook"
DAY = 86_400


class Receiver:
    """A publisher with a webhook. `answer` decides each reply."""

    def __init__(self, api, world, domain="news.example"):
        self.api, self.world = api, world
        self.runtime = world.runtime("api", as_operator=True)
        self.site = api.site(domain)
        self.token, self.url = self.site["owner_token"], f"https://hooks.{domain}/in?k=1"
        self.secret = api.put(HOOK, self.token, {"url": self.url})["secret"]
        self.requests, self.times = [], []
        self.answer = lambda request: Reply(204)
        world.web.hosts[f"hooks.{domain}"] = self

    def __call__(self, request):
        self.requests.append(request)
        self.times.append(self.world.clock.time())
        return self.answer(request)

    def bill(self, *numbers, **terms):
        return bill(self.runtime, self.site, numbers, **terms)

    def log(self):
        return self.api.get(f"{HOOK}/deliveries?limit=200", self.token)["items"]

    def crawl_ids(self):
        return sorted(request.json()["data"]["crawl_id"] for request in self.requests)


def waiting(world):
    return [message for queue in world.sqs.messages.values() for message in queue.values()]


def run_for(world, seconds):
    """Let time pass, with the queue delivering each message when it becomes visible."""
    end = world.clock.time() + seconds
    world.deliver("webhooks")
    while (times := [message.visible_at for message in waiting(world)]) and min(times) <= end:
        world.clock.sleep(min(times) - world.clock.time())
        world.deliver("webhooks")
    world.clock.sleep(end - world.clock.time())


def signed_by(secret, request):
    sent_at = datetime.fromtimestamp(int(request.header("webhook-timestamp")), UTC)
    expected = Webhook(secret).sign(request.header("webhook-id"), sent_at, request.body.decode())
    return expected in request.header("webhook-signature").split(" ")
