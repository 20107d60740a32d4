import pytest

from tests.accounts.receiver import Receiver
from tests.support.accounts import api, txt

__all__ = ["api", "txt"]


@pytest.fixture
def receiver(api, world):
    return Receiver(api, world)
