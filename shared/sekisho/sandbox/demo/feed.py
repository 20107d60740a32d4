"""The feed's scene: tasks are pulled, answered, delivered and billed, and three go wrong."""

from pydantic import ValidationError

from sekisho.core.errors import Invalid, SekishoError
from sekisho.core.money import to_yen
from sekisho.core.runtime import Runtime
from sekisho.feed.audit import audit_with_vouchers
from sekisho.feed.doubts import Action, Doubts
from sekisho.feed.operating import add_partner
from sekisho.feed.partner import LONGEST_ASK_S, Partner, account_of
from sekisho.feed.partner_file import mistakes_in
from sekisho.feed.states import PHASES, Phase
from sekisho.feed.status import describe, find_tasks
from sekisho.feed.task import Task
from sekisho.ledger.books import Books
from sekisho.sandbox.demo.stage import Stage
from sekisho.sandbox.samples.gateways import SAMPLE_TOKEN, Mishap, SampleGateway
from sekisho.sandbox.samples.provider import SampleProvider

PARTNER = "acme"

_TASKS = [
    {"taskId": "tea", "prompt": "In one sentence, what is matcha?"},
    {"taskId": "tea-jp", "prompt": "緑茶を一文で説明してください。", "region": "Japan"},
    {"taskId": "lost-reply", "prompt": "In one sentence, how should green tea be stored?"},
    {"taskId": "wrong-model", "prompt": "Name a tea.", "model": "unheard-of"},
]


def play(stage: Stage) -> None:
    runtime = stage.sandbox.stack.runtime("executor")
    gateway = SampleGateway()
    add_partner(runtime, _partner(stage, stage.serve(gateway)))

    stage.heading("Feed: a partner's tasks are answered, delivered and billed once")
    source = stage.choices.provider_url or "a sample AI platform"
    stage.say(f"A sample gateway offers {len(_TASKS)} tasks, five times each, for {source}.")
    stage.say("It is too busy for one result, and hangs up on another after taking it.")
    gateway.offer(*[{"brand": "Kumo Tea", "model": "chat", **task} for task in _TASKS] * 5)
    gateway.script("tea", 503)
    gateway.script("lost-reply", Mishap.KEEP_THEN_HANG_UP)
    stage.sandbox.stack.invoke("poller", {"manual": True})
    tasks = stage.wait_for("the feed's tasks", lambda: _at_rest(runtime), LONGEST_ASK_S + 60)
    _show(stage, tasks)
    for arrival in gateway.results:
        if answer := arrival.body.get("answerContent"):
            shortened = " ".join(answer.split())[:110]
            stage.say(f"{arrival.task_id} ({arrival.body['modelUsed']}): {shortened}")

    stage.say("A result in doubt is neither resent nor billed until someone settles it:")
    stage.say(f"$ sekisho feed resolve {PARTNER} lost-reply --delivered")
    _show(stage, [Doubts(runtime).resolve(PARTNER, "lost-reply", Action.DELIVERED, by="the demo")])
    _check(stage, runtime, gateway)


def _partner(stage: Stage, gateway_url: str) -> Partner:
    choices = stage.choices
    if choices.provider_url:
        model = {
            "platform": "openai_compatible",
            "model": choices.model,
            "base_url": choices.provider_url,
            "api_key": choices.provider_key or "",
            "timeout_s": LONGEST_ASK_S,
        }
    else:
        model = {
            "platform": "openai",
            "model": "gpt-6-luna",
            "base_url": stage.serve(SampleProvider(delay_s=0.3)) + "/v1",
            "api_key": "sample-key",
        }
    settings = {
        "name": PARTNER,
        "billing_name": "Acme Research (sample)",
        "gateway_url": gateway_url,
        "gateway_token": SAMPLE_TOKEN,
        "fee_jpy": "2.5",
        "models": {"chat": model},
    }
    try:
        return Partner.model_validate(settings)
    except ValidationError as error:
        raise Invalid(f"that provider cannot be used: {'; '.join(mistakes_in(error))}") from None


def _at_rest(runtime: Runtime) -> list[Task] | None:
    tasks = find_tasks(runtime, PARTNER)
    moving = any(PHASES.get(task.state) in (Phase.ASKING, Phase.SENDING) for task in tasks)
    return tasks if len(tasks) == len(_TASKS) and not moving else None


def _show(stage: Stage, tasks: list[Task]) -> None:
    rows: list[list[object]] = [
        [
            task.task_id,
            task.state,
            task.error_code or "answered",
            task.attempts,
            task.sends,
            f"¥{describe(task)['fee_jpy']}" if task.billed_at else "-",
        ]
        for task in tasks
    ]
    stage.table(["task", "state", "result", "asked", "sent", "billed"], rows)
    for task in tasks:
        if task.attempts and task.error_reason:
            stage.say(f"{task.task_id} failed: {task.error_reason}")


def _check(stage: Stage, runtime: Runtime, gateway: SampleGateway) -> None:
    answered = sum(arrival.body["status"] == "succeeded" for arrival in gateway.results)
    if not answered:
        reasons = {task.error_reason for task in find_tasks(runtime, PARTNER) if task.attempts}
        raise SekishoError(f"the AI platform gave no answer: {'; '.join(reasons)}")
    month = runtime.calendar.month(runtime.clock.now())
    lines = Books(runtime).in_month(month, payer=account_of(PARTNER))
    billed = sum(line.quantity for line in lines)
    arrived = sorted(arrival.task_id for arrival in gateway.results)
    if arrived != sorted(task["taskId"] for task in _TASKS) or billed != answered:
        raise SekishoError(f"the gateway got {arrived}, and {billed} of {answered} were billed")
    if differences := audit_with_vouchers(runtime).differences:
        raise SekishoError("; ".join(differences))
    total_yen = to_yen(sum(line.amount_micro_yen for line in lines))
    stage.say(
        f"The gateway holds each result once. {billed} answers are billed, ¥{total_yen} in all."
    )
