import csv
import io
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sekisho.core import jsontext
from sekisho.core.calendar import add_months, last_day, parse_day, parse_month
from sekisho.core.errors import Invalid, Unavailable
from sekisho.core.items import decode, encode
from sekisho.core.money import parse_yen, to_yen
from sekisho.core.spreadsheet import sheet


@pytest.mark.parametrize(
    "typed", ["1200", " 1,200 ", "¥1,200", "￥１２００", "1200円", "1200.00 JPY", 1200]
)
def test_yen_is_read_as_people_type_it(typed):
    assert parse_yen(typed) == 1_200_000_000


@pytest.mark.parametrize(
    "typed",
    ["", "1,2", "1.200,5", "0,200", "1e3", "NaN", "0.0000001", "9" * 99, Decimal("1e999999")],
)
def test_an_ambiguous_or_impossible_amount_is_refused(typed):
    with pytest.raises(Invalid):
        parse_yen(typed)


@given(st.integers(-(10**18), 10**18))
def test_micro_yen_survive_json_exactly(micro_yen):
    text = jsontext.dumps(to_yen(micro_yen))
    assert b"E" not in text
    assert parse_yen(jsontext.loads(text)) == micro_yen


@pytest.mark.parametrize(
    "typed", ["2026-05-01", " 2026/5/1", "2026年5月1日", "20260501", "２０２６．５．１"]
)
def test_a_day_is_read_as_people_type_it(typed):
    assert parse_day(typed) == date(2026, 5, 1)


@pytest.mark.parametrize("typed", ["01/02/2026", "2026-02-30", "2026-05", ""])
def test_an_ambiguous_or_impossible_day_is_refused(typed):
    with pytest.raises(Invalid, match="write it like"):
        parse_day(typed)


def test_months_cross_years_and_know_their_length():
    assert add_months(parse_month("2026年12月"), 1) == "2027-01"
    assert last_day(parse_month("2028/2")) == date(2028, 2, 29)


@pytest.mark.parametrize(
    "text",
    ["[" * 65 + "]" * 65, "[" * 10**6, "NaN", "9" * 5000, b"\xff", "1e" + "9" * 30],
    ids=lambda text: text[:8],
)
def test_hostile_json_is_refused(text):
    with pytest.raises(Invalid):
        jsontext.loads(text)


def test_json_may_begin_with_a_byte_order_mark():
    assert jsontext.loads(b'\xef\xbb\xbf{"a": 1.10}') == {"a": Decimal("1.10")}


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text() | st.binary(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
)


@given(values)
def test_a_stored_value_comes_back_the_same(value):
    assert decode(encode({"field": value})) == {"field": value}


def test_an_item_of_a_newer_format_is_refused_rather_than_misread():
    with pytest.raises(Unavailable, match="newer"):
        decode(encode({"v": 2}))


@given(st.text(st.sampled_from('=+-@＝＋ \t\r\n",;a関')))
def test_no_text_becomes_a_formula_and_none_is_lost(text):
    data = sheet(["名前", "yen"], [[text, Decimal("-1.5")]])
    header, (cell, amount) = csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""))
    assert (data[:3], header, amount) == (b"\xef\xbb\xbf", ["名前", "yen"], "-1.5")
    assert cell.removeprefix("'") == text
    assert not cell.lstrip().startswith(tuple("=+-@＝＋"))
