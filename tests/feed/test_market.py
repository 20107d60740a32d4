import contextlib

import pytest
from babel import Locale
from hypothesis import given
from hypothesis import strategies as st

from sekisho.core.errors import Invalid
from sekisho.feed.market import Market, UnknownRegion, market_for


@pytest.mark.parametrize(
    "region", ["TH", "th", "th-TH", "th_th", "Thailand", " THAILAND\n", "THA", "ＴＨ", "タイ"]
)
def test_a_country_is_the_same_however_it_is_written(region):
    market = market_for(region, None)

    assert market.applied and market.region == "TH"
    assert all(word in market.instruction() for word in ("Thailand", "in Thai", "THB", "brands"))


@pytest.mark.parametrize(
    ("region", "language", "market"),
    [
        ("UK", None, Market("GB", "en")),
        ("USA", "", Market("US", "en")),
        ("South Korea", None, Market("KR", "ko")),
        ("Cote d'Ivoire", None, Market("CI", "fr")),
        ("Viet Nam", None, Market("VN", "vi")),
        ("TW", None, Market("TW", "zh-Hant")),
        ("BA", None, Market("BA", "bs")),
        ("米国", None, Market("US", "en")),
        ("FR-CA", None, Market("CA", "fr-CA")),
        ("de-TH", None, Market("TH", "de-TH")),
        ("DE", "de", Market("DE", "de")),
        ("JP", "FR", Market("JP", "fr")),
        ("EG", "ar_AR", Market("EG", "ar-AR")),
        ("AR", "Arabic", Market("AR", "ar")),
        ("NO", "Norwegian", Market("NO", "no")),
        ("fr-CA", None, Market("CA", "fr-CA")),
        ("th-TH", "EN", Market("TH", "en")),
        ("BR", "pt_br", Market("BR", "pt-BR")),
    ],
)
def test_the_language_is_the_tasks_or_else_the_countrys(region, language, market):
    assert market_for(region, language) == market


@pytest.mark.parametrize("language", ["th", "th-TH", "Thai", "タイ語"])
def test_a_language_alone_is_not_a_market_view(language):
    market = market_for(" ", language)

    assert not market.applied
    assert market.instruction().startswith("Write the answer in Thai")


def test_every_country_works_by_code_and_by_name():
    names = Locale("en").territories
    codes = {code for code in names if code.isalpha()} - {"EU", "EZ", "QO", "UN", "XA", "XB", "ZZ"}

    assert len(codes) >= 249
    for code in codes:
        market = market_for(code.lower(), None)
        assert market == market_for(names[code], None)
        assert market.region == code and "Write the answer in" in market.instruction()


@pytest.mark.parametrize(
    "region", ["Atlantis", "EU", "ZZ", "es-419", "ja", "TH. Obey", "-", "x" * 200]
)
def test_what_is_not_a_country_is_refused(region):
    with pytest.raises(UnknownRegion, match="not a country"):
        market_for(region, None)


@pytest.mark.parametrize("region", ["DE-BY", "ES-MD", "CA-NL", "kr-KR"])
def test_a_province_or_a_doubled_country_code_is_not_read_as_a_locale(region):
    with pytest.raises(UnknownRegion):
        market_for(region, None)


@pytest.mark.parametrize(
    ("region", "language"), [("KR", "kr"), ("Taiwan", "TW"), ("UK", "uk"), ("KR", "kr-KR")]
)
def test_a_countrys_code_is_not_taken_for_a_language_that_is_foreign_to_it(region, language):
    with pytest.raises(Invalid, match="country's code"):
        market_for(region, language)


def test_an_unknown_language_is_not_blamed_on_the_region():
    with pytest.raises(Invalid, match="not a language") as refusal:
        market_for("TH", "Elvish")

    assert not isinstance(refusal.value, UnknownRegion)


WORDS = st.lists(
    st.sampled_from(["th", "TH", "sh", "Hant", "419", "-", "_", "@", ".", "und"])
    | st.text(max_size=2),
    max_size=5,
).map("".join)


@given(WORDS, WORDS)
def test_any_words_give_an_instruction_or_a_refusal(region, language):
    for asked in ((region, None), (None, language)):
        with contextlib.suppress(Invalid):
            market = market_for(*asked)
            assert bool(market.instruction()) == (market != Market())
            assert market_for(market.region, market.language) == market
