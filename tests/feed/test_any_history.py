"""Whatever a gateway and a platform do, in whatever order, the partner's view adds up."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from sekisho.feed.states import PHASES, Phase
from sekisho.sandbox.samples.gateways import Mishap
from sekisho.sandbox.samples.provider import Behaviour
from tests.support.feed import Feed, offer
from tests.support.world import World

NAMES = st.sampled_from(["a", "b", "c"])
PROTOCOLS = st.fixed_dictionaries(
    {},
    optional={
        "batch": st.just({"path": "/results"}),
        "receipt": st.just({"path": "/tasks/{task_id}/result", "missing_statuses": [404]}),
    },
)
FATES = st.fixed_dictionaries(
    {
        name: st.tuples(
            st.sampled_from([Behaviour.ANSWER, Behaviour.ANSWER, Behaviour.REFUSE]),
            st.lists(st.sampled_from([*Mishap, 400, 429, 500, 503]), max_size=3),
        )
        for name in "abc"
    }
)
STEPS = st.lists(
    NAMES | st.sampled_from(["executor", "courier", "sweeper", "copy", "lose", 5, 200])
)


@settings(max_examples=25)
@given(PROTOCOLS, FATES, STEPS)
def test_each_result_arrives_once_at_most_and_only_what_arrived_is_billed(
    deployment, protocol, fates, steps
):
    deployment.wipe()
    feed = Feed(World(deployment))
    feed.add(protocol=protocol)
    for name, (behaviour, mishaps) in fates.items():
        feed.provider.always(name, behaviour)
        feed.gateway.script(name, *mishaps)
    feed.pull(offer("a"))
    for step in steps:
        take(feed, step)
    feed.pull(*map(offer, fates))
    for _ in range(12):  # each of nine mishaps can cost a sweep
        feed.sweep(1000)
        if not any(task.state in PHASES for task in feed.tasks()):
            break

    tasks = feed.tasks()
    assert sorted(feed.provider.prompts) == ["a", "b", "c"]
    assert {PHASES.get(task.state) for task in tasks} <= {None, Phase.DOUBT}
    arrived = Counter(arrival.task_id for arrival in feed.gateway.results)
    assert set(arrived.values()) <= {1}
    doubted = {task.task_id for task in tasks if task.state == "in_doubt"}
    answered = {name for name in arrived if fates[name][0] is Behaviour.ANSWER}
    assert feed.billed() == sorted(answered - doubted)
    assert not (doubted and "receipt" in protocol)
    assert feed.differences() == []


def take(feed, step):
    world = feed.world
    match step:
        case "executor" | "courier":
            world.deliver(step)
        case "sweeper":
            world.invoke(step)
        case "copy":
            for url, messages in world.sqs.messages.items():
                for message in list(messages.values())[:5]:
                    world.sqs.add(url, message.body)
        case "lose":
            world.sqs.messages.clear()
        case int():
            world.clock.sleep(step)
        case _:
            feed.pull(offer(step))
