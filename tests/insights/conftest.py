import pytest

from tests.support.insights import CAFE_SCOPES, SALON_SCOPES, Agency


@pytest.fixture
def agency(world):
    return Agency(world)


@pytest.fixture
def cafe(agency):
    return agency.tenant("cafe", CAFE_SCOPES)


@pytest.fixture
def salon(agency):
    return agency.tenant("salon", SALON_SCOPES)
