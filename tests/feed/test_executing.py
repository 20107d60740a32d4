import random
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import pytest

from sekisho.feed.executor import Executor
from sekisho.feed.operating import cautions
from sekisho.feed.operator_keys import OperatorKeys
from sekisho.feed.partner import Partner
from sekisho.feed.providers.routes import Platform
from sekisho.sandbox.samples.provider import Behaviour
from tests.support.feed import MODEL, offer, settings
from tests.support.lambdas import FakeLambda

KEYLESS = MODEL | {"api_key": ""}


def test_the_prompt_goes_out_byte_for_byte_and_only_a_region_makes_a_market_view(feed):
    prompt = "  おすすめは？\r\n\t{x} \u200b "
    feed.run(offer("th", prompt=prompt, region="Thailand"), offer("ja", language="ja"))
    assert feed.provider.prompts == [prompt, "ja"]
    assert "Thailand" in feed.provider.asked[0].system
    assert "Kumo" in feed.provider.asked[0].system
    views = {arrival.task_id: arrival.body["marketView"] for arrival in feed.gateway.results}
    assert views == {"th": True, "ja": False}


@pytest.mark.parametrize(
    ("behaviour", "code"),
    [
        (Behaviour.REFUSE, "refused"),
        (Behaviour.EMPTY, "empty_answer"),
        (Behaviour.FAIL, "provider_error"),
        (Behaviour.STALL, "provider_timeout"),
        (Behaviour.NO_QUOTA, "quota_exhausted"),
    ],
)
def test_a_failure_is_reported_once_and_not_billed(feed, behaviour, code):
    feed.provider.always("t1", behaviour)
    feed.run(offer("t1"))
    feed.sweep(3600)
    assert feed.gateway.results_for("t1") == [offer("t1", status="failed", errorCode=code)]
    assert (feed.task("t1").state, feed.task("t1").billed_at, feed.billed()) == ("acked", None, [])


def test_the_ledger_says_whose_key_paid_and_an_unknown_cost_is_not_zero(feed):
    OperatorKeys(feed.operator).store(Platform.OPENAI, "operator-key", MODEL["base_url"] + "/")
    priced = MODEL | {"price": {"input_usd": 1, "output_usd": 1, "search_usd": 0}, "fee_jpy": 4}
    feed.add(models={"chatgpt": priced, "new": KEYLESS | {"model": "unheard-of"}})
    feed.run(offer("own"), offer("ours", model="new"))

    assert [asked.key for asked in feed.provider.asked] == ["partner-key", "operator-key"]
    own, ours = sorted(feed.entries(), key=lambda entry: entry.terms.variant, reverse=True)
    assert (own.terms.variant, own.terms.price_micro_yen) == ("partner", 4_000_000)
    tokens = own.measures["input_tokens"] + own.measures["output_tokens"]
    assert own.measures["ai_cost_micro_usd"] == tokens > 0
    assert (ours.terms.variant, ours.terms.price_micro_yen) == ("operator", 2_500_000)
    assert ours.measures["ai_cost_unknown"] == 1
    assert "ai_cost_micro_usd" not in ours.measures


def test_the_operators_key_goes_only_to_the_address_that_it_was_stored_for(feed):
    feed.world.web.hosts["api.openai.com"] = feed.provider
    OperatorKeys(feed.operator).store(Platform.OPENAI, "operator-key")
    models = {
        "chatgpt": KEYLESS,
        "usual": KEYLESS | {"base_url": None},
        "spelt": KEYLESS | {"base_url": "https://api.openai.com/v1"},
    }
    feed.add(models=models)
    feed.run(*(offer(name, model=name) for name in models))

    sent = [each for each in feed.world.web.requests if "operator-key" in repr(each.headers)]
    assert [each.header("Host") for each in sent] == ["api.openai.com"] * 2
    (caution,) = cautions(feed.operator, Partner.model_validate(settings(models=models)))
    assert caution.endswith("sekisho feed key openai --base-url https://ai.example/v1")


def test_a_route_without_a_key_does_not_ask_parameter_store_for_every_task(feed):
    operator = feed.operator
    keys, asked = OperatorKeys(operator), []
    route = Partner.model_validate(settings()).models["chatgpt"].route
    operator.vault.get = asked.append
    assert [keys.for_route(route) for _ in range(3)] == [""] * 3
    feed.world.clock.sleep(10)
    keys.for_route(route)
    assert len(asked) == 2


def test_a_fallbacks_answer_is_billed_as_its_own_platform_and_key(feed):
    fallback = KEYLESS | {"platform": "openai_compatible", "model": "spare"}
    feed.add(models={"chatgpt": MODEL | {"fallback": fallback}})
    feed.provider.script("t1", *[Behaviour.FAIL] * 3)
    feed.run(offer("t1"))
    (entry,) = feed.entries()
    assert (entry.terms.item, entry.terms.variant) == ("openai_compatible", "operator")
    assert "spare" in feed.gateway.results_for("t1")[0]["modelUsed"]


def test_the_fee_is_the_one_in_force_at_success(feed):
    feed.pull(offer("t1"))
    feed.world.deliver("executor")
    feed.add(fee_jpy=9)
    feed.run(offer("t2"))
    fees = {entry.detail["task_id"]: entry.terms.price_micro_yen for entry in feed.entries()}
    assert fees == {"t1": 2_500_000, "t2": 9_000_000}


@pytest.mark.parametrize("characters", [1000, 300_000])
def test_an_answer_of_any_size_is_delivered_whole(feed, characters):
    kanji = [chr(code) for code in range(0x4E00, 0x9F00)]
    feed.provider.answers["t1"] = answer = "".join(random.Random(1).choices(kanji, k=characters))
    feed.run(offer("t1", notes="n" * 500_000))
    (result,) = feed.gateway.results_for("t1")
    assert (result["answerContent"], len(result["notes"])) == (answer, 500_000)
    assert (feed.billed(), feed.differences()) == (["t1"], [])


def test_the_cache_is_off_by_default(feed):
    feed.run(offer("t1", prompt="same"), offer("t2", prompt="same"))
    assert len(feed.provider.asked) == 2


def test_a_cache_hit_is_marked_costs_nothing_and_serves_only_the_same_question(feed):
    feed.add(cache_hours=1)
    other = feed.add("other", cache_hours=1)
    feed.run(offer("first", prompt="same"))
    other.offer(offer("theirs", prompt="same"))
    feed.run(offer("hit", prompt="same"), offer("abroad", prompt="same", region="TH"))
    feed.world.clock.sleep(3600)
    feed.run(offer("stale", prompt="same"))

    arrivals = feed.gateway.results + other.results
    assert [each.task_id for each in arrivals if each.body["cached"]] == ["hit"]
    assert len(feed.provider.asked) == 4
    (hit,) = [entry for entry in feed.entries() if entry.detail["task_id"] == "hit"]
    assert (hit.terms.variant, hit.measures["ai_cost_micro_usd"]) == ("cache", 0)


def test_each_platform_keeps_to_its_own_requests_per_minute_retries_included(feed):
    feed.world.settings["FEED_REQUESTS_PER_MINUTE"] = "1200, openai=2"
    feed.add(models={"chatgpt": MODEL, "grok": MODEL | {"platform": "xai", "model": "grok"}})
    feed.provider.script("t0", Behaviour.FAIL)
    feed.run(*(offer(f"t{n}") for n in range(3)), *(offer(f"g{n}", model="grok") for n in range(3)))

    slow, quick = (
        [asked.at for asked in feed.provider.asked if (asked.model == "grok") == is_grok]
        for is_grok in (False, True)
    )
    assert [round(at - slow[0]) for at in slow] == [0, 30, 60, 90]
    assert quick[-1] - quick[0] < 1
    assert len(feed.billed()) == 6


@pytest.mark.parametrize(("model", "at_once"), [("chatgpt", 2), ("grok", 5)])
def test_each_platform_has_its_own_concurrency(feed, model, at_once):
    feed.world.settings["FEED_TASKS_PER_EXECUTOR"] = "5,openai=2"
    feed.add(models={"chatgpt": MODEL, "grok": MODEL | {"platform": "xai"}})
    feed.pull(*(offer(f"t{n}", model=model) for n in range(10)))
    together, threads = threading.Barrier(at_once, timeout=20), set()

    def platform(request):
        threads.add(threading.get_ident())
        together.wait()
        return feed.provider(request)

    feed.world.web.hosts["ai.example"] = platform
    runtime = replace(feed.world.runtime("executor"), threads=ThreadPoolExecutor)
    feed.world._handlers["executor"] = Executor(runtime).handle
    feed.world.deliver("executor")
    assert (len(threads), set(feed.states().values())) == (at_once, {"succeeded"})


def test_a_busy_executor_calls_the_courier_every_few_seconds_and_when_it_ends(feed):
    feed.world.settings["FEED_TASKS_PER_EXECUTOR"] = "1"
    feed.provider.delay_s = 1
    feed.pull(*(offer(f"t{n}") for n in range(22)))
    feed.world.deliver("executor")
    calls = feed.world.sqs.messages[feed.operator.settings.text("COURIER_QUEUE")]
    assert len(calls) == 4  # at 11, 16, 21 and 22 s, the first ten having come as one batch
    feed.flow()
    assert len(feed.billed()) == 22
    assert not any(feed.world.sqs.messages.values())


def test_an_executor_starts_no_task_that_it_could_not_finish(feed):
    feed.provider.delay_s = 140
    feed.pull(*(offer(f"t{n}") for n in range(8)))
    overruns = []
    handle = feed.world.cold_start("executor")

    def watched(event, deadline):
        reply = handle(event, deadline)
        overruns.append(deadline.passed)
        return reply

    feed.world._handlers["executor"] = watched
    feed.flow()
    assert len(feed.billed()) == 5
    feed.wait(30)
    assert overruns == [False, False]
    assert [task.attempts for task in feed.tasks()] == [1] * 8
    assert len(feed.billed()) == 8


@pytest.mark.parametrize("allowed", [False, True])
def test_gemini_searches_only_if_the_operator_allows_it(feed, allowed):
    feed.world.settings["GEMINI_GROUNDING"] = str(allowed).lower()
    models = {"chatgpt": MODEL | {"platform": "gemini", "web_search": True}}
    feed.add(models=models)
    feed.run(offer("t1"))
    (asked,) = [each for each in feed.world.web.requests if "ai.example" in each.url]
    assert ("tools" in asked.json()) == allowed
    assert bool(cautions(feed.operator, Partner.model_validate(settings(models=models)))) != allowed


def test_a_card_is_linked_only_for_a_partner_that_asks_and_its_failure_spoils_no_answer(feed):
    feed.world.clients["lambda"] = FakeLambda(feed.world)
    feed.run(offer("plain"))
    feed.add(card=True)
    feed.run(offer("drawn"))
    feed.world._handlers["card"] = lambda event, deadline: 1 / 0
    feed.run(offer("undrawn"))
    assert [each.task_id for each in feed.gateway.results if "cardUrl" in each.body] == ["drawn"]
    assert feed.billed() == ["drawn", "plain", "undrawn"]


def test_a_cards_link_is_signed_when_its_result_is_sent(feed):
    feed.add(card=True)
    feed.world.clients["lambda"] = FakeLambda(feed.world)
    stale = "https://cards.example/picture.png?X-Amz-Signature=stale"
    feed.world._handlers["card"] = lambda event, deadline: {"url": stale}
    feed.run(offer("t1"))
    link = urlsplit(feed.gateway.results_for("t1")[0]["cardUrl"])
    assert link.path.endswith("/picture.png")
    assert feed.world.runtime("card").settings.text("CARDS_BUCKET") in link.netloc + link.path
    assert parse_qs(link.query)["X-Amz-Signature"] != ["stale"]


@pytest.mark.parametrize("function", ["executor", "courier"])
def test_an_empty_batch_is_answered(world, function):
    assert world.invoke(function, {"Records": []}) == {"batchItemFailures": []}


def test_no_secret_reaches_a_table_or_a_log(feed):
    feed.provider.always("t2", Behaviour.FAIL)
    feed.gateway.script("t1", 401)
    feed.run(offer("t1"), offer("t2"), offer("t3"))
    tables = ("FEED_TABLE", "FEED_TEXTS_TABLE", "ENTRIES_TABLE")
    kept = repr([list(feed.operator.table(name).scan()) for name in tables])
    for secret in (MODEL["api_key"], feed.gateway.token):
        assert secret not in kept + repr(feed.world.telemetry.lines)
