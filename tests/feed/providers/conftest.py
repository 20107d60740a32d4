import pytest

from tests.support.asking import Bench


@pytest.fixture
def bench():
    return Bench()
