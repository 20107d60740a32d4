import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sekisho.core import jsontext
from sekisho.core.errors import Invalid


@pytest.mark.capped
@pytest.mark.parametrize("value", ["0.1", '"a"'])
def test_the_most_values_are_read_and_more_are_refused(value):
    def listed(count):
        return "[" + ",".join([value] * count) + "]"

    assert len(jsontext.loads(listed(jsontext.MAX_VALUES - 1))) == jsontext.MAX_VALUES - 1
    with pytest.raises(Invalid, match="more than 500,000 values"):
        jsontext.loads(listed(jsontext.MAX_VALUES))


def test_punctuation_inside_text_is_not_counted_as_values():
    prompts = ['1,"2",[3]:{4}\\' * jsontext.MAX_VALUES, "," * jsontext.MAX_VALUES]

    assert jsontext.loads(json.dumps(prompts)) == prompts


@given(st.lists(st.sampled_from(["\ud83d", "\ude00", "😀", "\\", "ud83d", "\\ude00", '"', "あ"])))
def test_only_half_a_surrogate_pair_is_replaced(pieces):
    text = "".join(pieces)
    expected = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    assert jsontext.mended(jsontext.loads(json.dumps({text: [text]}))) == {expected: [expected]}
