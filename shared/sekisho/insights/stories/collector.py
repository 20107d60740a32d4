"""One pass over every Instagram account: save each live story, and record how it went."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from tempfile import TemporaryFile

import msgspec

from sekisho.core.aws import AwsError
from sekisho.core.clock import Deadline, stamp
from sekisho.core.errors import SekishoError
from sekisho.core.ids import digest, new_id
from sekisho.core.runtime import Runtime
from sekisho.insights.scopes import parse_number
from sekisho.insights.sources import instagram
from sekisho.insights.sources.credentials import MetaCredential
from sekisho.insights.sources.exchange import Json, Kind, SourceError
from sekisho.insights.sources.graph import Graph
from sekisho.insights.stories.archive import FILE_ROLES, Archive
from sekisho.insights.stories.files import download
from sekisho.insights.stories.token_watch import watch_token

_ACCOUNTS_AT_ONCE = 16
_STORIES_AT_ONCE = 48  # together, botocore's 64 connections
_TO_RECORD_S = 30
_TO_DISCOVER_S = 120
_TO_CHECK_TOKEN_S = 10
_MOST_ERRORS = 3  # in one run's record, which must fit a page
_MOST_CAUSES = 5


@dataclass
class Outcome:
    counts: Counter[str] = field(default_factory=Counter)
    errors: list[Json] = field(default_factory=list)


def collect(
    runtime: Runtime, named_accounts: Callable[[], Iterable[str]], deadline: Deadline
) -> dict[str, object]:
    """Visits the accounts that the token can list, and `named_accounts`, which it may not list."""
    with (
        runtime.threads(_ACCOUNTS_AT_ONCE) as accounts,
        runtime.threads(_STORIES_AT_ONCE) as stories,
    ):
        run = _Run(runtime, accounts, stories, deadline.sooner_by(_TO_RECORD_S))
        return run.visit_all(named_accounts)


class _Run:
    def __init__(
        self, runtime: Runtime, account_pool: Executor, story_pool: Executor, deadline: Deadline
    ) -> None:
        self._runtime = replace(runtime)  # a copy reads the credential afresh
        self._account_pool = account_pool
        self._story_pool = story_pool
        self._deadline = deadline
        self._archive = Archive(runtime)
        self._started_at = stamp(runtime.clock.now())
        self._id = f"{self._started_at}#{new_id('run')}"

    def visit_all(self, named_accounts: Callable[[], Iterable[str]]) -> dict[str, object]:
        discovery = Outcome()
        # In a new order each time, so that runs short of time do not all miss the same accounts.
        accounts = sorted(
            self._begin(named_accounts, discovery), key=lambda each: digest(self._started_at + each)
        )
        with self._step(Outcome(), "checking the token's expiry"):
            if credential := self._credential():
                watch_token(self._runtime, credential, self._deadline.within(_TO_CHECK_TOKEN_S))
        outcomes = list(self._account_pool.map(self._visit, accounts))
        failed = sorted(name for name, each in zip(accounts, outcomes, strict=True) if each.errors)
        telemetry = self._runtime.telemetry
        telemetry.count("StoryFailures", len(failed) + len(discovery.errors))
        telemetry.count("StoryRunSucceeded", int(not failed and not discovery.errors))
        counts = sum((each.counts for each in outcomes), Counter[str]())
        return {
            "accounts": len(accounts),
            **{name: counts[name] for name in ("stories", "new_readings", "new_files")},
            "failed_accounts": failed,
            "causes": _commonest_causes([discovery, *outcomes]),
        }

    def _begin(self, named_accounts: Callable[[], Iterable[str]], discovery: Outcome) -> set[str]:
        """Every account is marked before any is visited, so a run that dies shows for all."""
        known: set[str] = set()
        listed: set[str] = set()
        with self._step(discovery, "reading the grants"):
            known.update(named_accounts())
        with self._step(discovery, "reading the known accounts"):
            known.update(self._archive.known_accounts())
        self._mark_unfinished(known)
        with self._step(discovery, "listing the accounts"):
            if self._credential():
                for account, _ in instagram.accounts(self._graph(_TO_DISCOVER_S)):
                    listed.add(parse_number(account))
            self._archive.remember_accounts(listed)
        self._mark_unfinished(listed - known)
        return known | listed

    def _mark_unfinished(self, accounts: set[str]) -> None:
        def mark(account: str) -> None:
            with self._step(Outcome(), "recording the run's start", account=account):
                self._archive.begin_run(account, self._id)

        list(self._account_pool.map(mark, sorted(accounts)))

    def _visit(self, account: str) -> Outcome:
        outcome = Outcome()
        stories: dict[str, Json] = {}
        with self._step(outcome, "listing stories", account=account):
            for story in instagram.live_stories(self._graph(), account):
                stories[parse_number(str(story.get("id")))] = story
        for saved in self._story_pool.map(partial(self._save, account), stories.values()):
            outcome.counts += saved.counts
            outcome.errors += saved.errors
        errors = outcome.errors[:_MOST_ERRORS]
        if untold := len(outcome.errors) - len(errors):
            errors.append({"message": f"and {untold} more, which are in the function's log"})
        with self._step(outcome, "recording the run's end", account=account):
            self._archive.end_run(account, self._id, len(stories), errors)
        return outcome

    def _save(self, account: str, story: Json) -> Outcome:
        outcome = Outcome()
        step = partial(self._step, outcome, account=account, story_id=str(story["id"]))
        with step("saving the story"):
            stored = self._archive.save_story(account, story)
            outcome.counts["stories"] += 1
            with step("saving the media file"):
                role = next((role for role in FILE_ROLES if story.get(f"{role}_url")), None)
                if role and role not in stored:
                    self._save_file(account, story, role)
                    outcome.counts["new_files"] += 1
            with step("reading insights"):
                self._save_reading(account, story, outcome)
        return outcome

    def _save_file(self, account: str, story: Json, role: str) -> None:
        with TemporaryFile() as file:
            content_type = download(self._runtime.http, story[f"{role}_url"], file, self._deadline)
            self._archive.save_file(account, story, role, file, content_type)

    def _save_reading(self, account: str, story: Json, outcome: Outcome) -> None:
        if not (exchanges := instagram.story_reading(self._graph(), account, str(story["id"]))):
            return
        outcome.counts["new_readings"] += self._archive.save_reading(account, story, exchanges)
        # Withheld figures are an answer, and so is one refused metric beside others that came.
        tolerated = [Kind.NOT_ENOUGH_DATA]
        if not all(each.failed_with(Kind.INVALID_REQUEST) for each in exchanges):
            tolerated.append(Kind.INVALID_REQUEST)
        for exchange in exchanges:
            if exchange.failure and not exchange.failed_with(*tolerated):
                raise SourceError(exchange.failure)

    def _credential(self) -> MetaCredential | None:
        try:
            return MetaCredential.load(self._runtime.vault)
        except SourceError:
            return None  # this stack does not use Meta

    def _graph(self, within_s: float = float("inf")) -> Graph:
        credential = MetaCredential.load(self._runtime.vault)
        return Graph(self._runtime.http, credential, self._deadline.within(within_s), retry=True)

    @contextmanager
    def _step(self, outcome: Outcome, step: str, **where: str) -> Iterator[None]:
        """Whatever goes wrong in one step is written down, and stops no other."""
        where["step"] = step
        try:
            yield
        except SekishoError as error:
            outcome.errors.append(where | _cause(error))
            self._runtime.telemetry.warning("a story step failed", **where, cause=str(error))
        except Exception:
            outcome.errors.append(
                where | {"message": "an unexpected fault; see the function's log"}
            )
            self._runtime.telemetry.exception("a story step failed", **where)


def _commonest_causes(outcomes: list[Outcome]) -> list[str]:
    """For the operator, who would otherwise need a tenant's URL to read the runs' records."""
    causes = Counter(
        f"{error['step']}: {error['message']}" for outcome in outcomes for error in outcome.errors
    )
    return [cause for cause, _ in causes.most_common(_MOST_CAUSES)]


def _cause(error: SekishoError) -> Json:
    match error:
        case SourceError():
            return dict(msgspec.to_builtins(error.failure))
        case AwsError():  # tenants read this, and AWS's own text names our account and roles
            return {"message": f"storage failed: {error.code or 'no answer'}"}
    return {"message": str(error)}
