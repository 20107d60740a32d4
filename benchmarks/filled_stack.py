"""A stack with a closed month in it, for timing commands. Its outside services are samples."""

from collections.abc import Iterator
from contextlib import contextmanager

from sekisho.core.clock import Clock
from sekisho.core.queue import Queue
from sekisho.feed.operating import add_partner
from sekisho.feed.partner_file import read_partner
from sekisho.insights.administration import Administration
from sekisho.insights.sources.credentials import MetaCredential
from sekisho.ledger.posting import Ledger
from sekisho.sandbox.samples.gateways import SAMPLE_TOKEN, Mishap, SampleGateway
from sekisho.sandbox.samples.meta import SampleMeta
from sekisho.sandbox.serving import serve
from tests.support.entries import crawl
from tests.support.feed import Feed, offer
from tests.support.world import Deployment, World

# The usual size. There are as many sites, tenants and Instagram accounts as `ACCOUNTS`.
TASKS, CRAWLS, ACCOUNTS, DEAD_LETTERS = 30, 2000, 10, 20

_PARTNER = """
name = "acme"
gateway_url = "{url}/v1"
gateway_token = "{token}"
fee_jpy = 2.5

[models.chatgpt]
platform = "openai"
model = "gpt-6-luna"
"""


class FilledStack:
    def __init__(self, deployment: Deployment, scale: int, meta_url: str) -> None:
        self.directory = deployment.sandbox.directory
        self.partner_file = self.directory / "partner.toml"
        self.meta_file = self.directory / "meta.json"
        self.meta_url = meta_url
        self._deployment = deployment
        self._scale = scale

    def add_partner(self) -> None:
        add_partner(self._deployment.stack.runtime("executor"), read_partner(self.partner_file))

    def make_dead_letters(self) -> None:
        """Messages are received until SQS moves them, so that each names its source queue."""
        sqs, urls = self._deployment.stack.aws("sqs"), self._deployment.resources("AWS::SQS::Queue")
        source, dead = Queue(sqs, urls["BillingQueue"]), Queue(sqs, urls["BillingDeadLetters"])
        wanted = DEAD_LETTERS * self._scale
        source.send({"number": n} for n in range(wanted - source.depth() - dead.depth()))
        while dead.depth() < wanted:
            sqs.receive_message(QueueUrl=source.url, MaxNumberOfMessages=10, VisibilityTimeout=0)


@contextmanager
def filled_stack(deployment: Deployment, scale: int, tasks_in_doubt: int) -> Iterator[FilledStack]:
    """`task-0` and those after it are the ones in doubt."""
    deployment.wipe()
    _fill_books(World(deployment), scale, tasks_in_doubt)
    meta, administration = SampleMeta(Clock()), Administration(deployment.stack)
    with serve(SampleGateway(Clock())) as gateway_url, serve(meta) as meta.url:
        stack = FilledStack(deployment, scale, meta.url)
        stack.partner_file.write_text(_PARTNER.format(url=gateway_url, token=SAMPLE_TOKEN))
        stack.add_partner()  # real functions must call this gateway, not the world's fake one
        stack.meta_file.write_bytes(meta.credentials())
        administration.store(MetaCredential.parse(meta.credentials(), meta.url))
        for number in range(ACCOUNTS * scale):
            account = str(17841400000000001 + number)
            meta.add_instagram(account, f"sample_{number}")
            administration.grant(f"client-{number}", [f"instagram:{account}"])
        yield stack


def _fill_books(world: World, scale: int, tasks_in_doubt: int) -> None:
    feed = Feed(world)
    feed.add(gateway_qps=100)
    for number in range(tasks_in_doubt):
        feed.gateway.script(f"task-{number}", Mishap.HANG_UP)
    feed.run(*(offer(f"task-{number}") for number in range(TASKS * scale)))
    entries = [crawl(n, payee=f"site_{n % (ACCOUNTS * scale)}") for n in range(CRAWLS * scale)]
    Ledger(world.runtime("meter")).post(entries)
    world.deployment.stack.invoke("close", {})
