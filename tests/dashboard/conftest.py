import pytest

from tests.support.accounts import api, txt
from tests.support.dashboard import Visitor

__all__ = ["api", "txt"]


@pytest.fixture
def site(api):
    return api.site()


@pytest.fixture
def publisher(world, site):
    return Visitor(world, site["owner_token"])


@pytest.fixture
def operator(world, api):
    return Visitor(world, api.operator)
