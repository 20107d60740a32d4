"""Fixtures and billed crawls for tests of accounts and the API."""

import pytest

from sekisho.crawl.announcing import announce
from sekisho.ledger.posting import Ledger
from tests.support.api import Api
from tests.support.entries import crawl
from tests.support.name_server import name_server


@pytest.fixture
def txt():
    with name_server() as records:
        yield records


@pytest.fixture
def api(world, txt):
    return Api.in_world(world)


def bill(runtime, site, numbers, **terms):
    """Do what the meter does with billable crawls of `site`."""
    entries = [crawl(number, payee=site["site_id"], **terms) for number in numbers]
    Ledger(runtime).post(entries)
    announce(runtime, entries)
    return entries
