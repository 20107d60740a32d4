"""What must hold after any run, judged from the outsiders' own records.

Prices are written out here, not taken from the product, so that both cannot be wrong together.
"""

from collections import Counter, defaultdict

from sekisho.feed.audit import audit_with_vouchers
from tests.simulation.run import CAP_MICRO_YEN, FREE_TIER
from tests.support.entries import all_posted

FEE = 2_500_000
PRICE, SHARE = 1_200_000, 840_000
FINAL = {"acked", "rejected", "expired", "dropped"}


def violations(run):
    """Call it once the run has calmed down. It lets the operator settle doubts on the way."""
    found = list(_from_the_partner(run))
    if any(task.state == "in_doubt" for task in run.tasks()):
        run.settle_doubts()
        run.calm_down()
        found += _from_the_partner(run, doubts_settled=True)
    found += [*_from_the_crawlers(run), *_from_the_publisher(run)]
    found += [f"dead letter: {message.body[:80]}" for message in run.dead_letters]
    return found + audit_with_vouchers(run.feed).differences


def _entries(run, source):
    return [
        each.entry for each in all_posted(run.gateway.operator) if each.entry.terms.source == source
    ]


def _rolled_up(run, source):
    periods = run.books.periods.all()
    lines = [line for period in periods for line in run.books.in_period(period)]
    return sum(line.amount_micro_yen for line in lines if line.terms.source == source)


def _from_the_partner(run, doubts_settled=False):
    states = {task.task_id: str(task.state) for task in run.tasks()}
    in_doubt = {
        name for name, state in states.items() if state == "in_doubt" and not doubts_settled
    }
    received = Counter(result["taskId"] for result in run.partner.results)
    answered = {each["taskId"] for each in run.partner.results if each["status"] == "succeeded"}
    billed = Counter(entry.detail["task_id"] for entry in _entries(run, "feed"))

    for name in (task["taskId"] for task in run.partner.tasks):
        if states.get(name) not in FINAL and name not in in_doubt:
            yield f"task {name} is stuck: {states.get(name)}"
        if received[name] > 1 or (not received[name] and name not in in_doubt):
            yield f"task {name} was delivered {received[name]} times"
        if billed[name] != (name in answered and name not in in_doubt):
            yield f"task {name} was billed {billed[name]} times"
    for name in run.platform.asked_again:
        yield f"task {name} was asked again after its answer was stored"
    if (total := _rolled_up(run, "feed")) != FEE * len(answered - in_doubt):
        yield f"the partner is charged {total} for {len(answered - in_doubt)} answers"


def _from_the_crawlers(run):
    metered = [each for each in run.receipts if each.charge in ("free", "billable")]
    told = {each.crawl_id: (each.key_id, PRICE * (each.charge == "billable")) for each in metered}
    entries = _entries(run, "crawl")
    booked = {entry.id: (entry.terms.payer, entry.terms.price_micro_yen) for entry in entries}
    for crawl_id in {*told, *booked}:
        if told.get(crawl_id) != booked.get(crawl_id):
            yield f"{crawl_id} was served as {told.get(crawl_id)}, booked as {booked.get(crawl_id)}"
    if (total := _rolled_up(run, "crawl")) != sum(price for _, price in told.values()):
        yield f"crawlers are charged {total}, which is not what they were told"

    purchases = defaultdict(set)
    for each in metered:
        if each.request_id:
            purchases[each.key_id, each.request_id, each.path].add((each.crawl_id, each.charge))
    yield from (f"{bought} was sold twice" for bought, sales in purchases.items() if len(sales) > 1)
    for each in run.receipts:
        if each.status != 200 and each in metered:
            yield f"a {each.status} for {each.path} was metered"
        if each.status == 200 and each not in metered and not each.troubled:
            yield f"{each.path} was given away though nothing had failed"

    months = {each.entry.id: each.month for each in all_posted(run.gateway.operator)}
    free = Counter((entry.terms.payer, months[entry.id]) for entry in entries if entry.terms.free)
    yield from (
        f"{key} had {count} free crawls" for key, count in free.items() if count > FREE_TIER
    )
    spent = Counter()
    for entry in (entry for entry in entries if entry.terms.payer == run.keys[1][0].id):
        spent[months[entry.id]] += entry.terms.price_micro_yen
    yield from (f"the cap was passed in {month}" for month in spent if spent[month] > CAP_MICRO_YEN)


def _from_the_publisher(run):
    billed = {each.crawl_id for each in run.receipts if each.charge == "billable"}
    heard = defaultdict(set)
    for hook in run.publisher.webhooks:
        heard[hook["crawl_id"]].add((hook["id"], hook["charge_jpy"], hook["your_share_jpy"]))
    yield from (f"crawl {each} has no webhook" for each in billed - heard.keys())
    yield from (f"crawl {each} has a webhook but was not billed" for each in heard.keys() - billed)
    yield from (f"the webhook for {each} came before its entry" for each in run.publisher.too_early)
    for crawl_id, versions in heard.items():
        if [version[1:] for version in versions] != [("1.2", "0.84")]:
            yield f"the webhooks for {crawl_id} say {versions}"
    earned = sum(entry.terms.share_micro_yen for entry in _entries(run, "crawl"))
    if earned != SHARE * len(billed):
        yield f"the publisher earned {earned} from {len(billed)} crawls"
