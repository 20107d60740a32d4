import pytest

from sekisho.core.errors import Invalid
from sekisho.feed.partner_file import read_partner
from sekisho.sandbox.deploy import PROJECT

EXAMPLE = PROJECT / "examples/partners/default.toml"


def mistakes_in(tmp_path, content):
    (tmp_path / "p.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(Invalid) as raised:
        read_partner(tmp_path / "p.toml")
    return str(raised.value)


def test_every_mistake_is_named_at_once_and_no_secret_is_quoted(tmp_path):
    said = mistakes_in(
        tmp_path,
        """
        name = "no good"
        gateway_url = "http://tasks.example"
        gateway_token = "Bearer hunter2"
        gateway_qsp = 5
        fee_jpy = 0.0000001
        [models.a]
        platform = "opneai"
        api_key = "hunter2 "
        gateway_qps = 1
        [models.b]
        platform = "openai_compatible"
        model = "m"
        api_key = "hunter2"
        [protocol.pull]
        tasks = "data.["
        path = "/tasks?n={count}"
        [protocol.submit]
        body = "mrege(task, result)"
        [protocol.error_codes]
        nope = 1
        """,
    )
    for expected in [
        "has 13 mistakes",
        "name: must be 1 to 63",
        "gateway_url: must be https",
        "gateway_token: a key or token is ASCII without spaces",
        "gateway_qsp: is not a setting here; did you mean gateway_qps?",
        "more than six decimal places",
        "models.a.platform: must be 'openai'",
        "models.a.model: is missing",
        "models.a.gateway_qps: is not a setting here; it belongs under another heading",
        "models.b: the platform openai_compatible needs a base_url",
        "protocol.pull.tasks: is not JMESPath",
        "protocol.pull.path: has {count}, but takes {limit}",
        "protocol.submit.body: calls mrege()",
        "protocol.error_codes.nope: must be",
    ]:
        assert expected in said
    assert "hunter2" not in said


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name = ", "not valid TOML"),
        ('name = "取引先"'.encode("shift_jis"), "not UTF-8"),
        ("a = " + "[" * 50_000, "nested"),
        ("#" * 100_001, "larger than"),
        ("fee_jpy = nan", "fee_jpy: an amount must be a number"),
        ("fee_jpy = -1", "fee_jpy: must be from 0"),
        ("[models.gemini-2.5-pro]", 'needs quotes, as in [models."gemini-2.5-pro"]'),
        ("[model.chatgpt]", "model: is not a setting here; did you mean models?"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unusable_file_is_refused_with_the_cause(tmp_path, content, cause):
    assert cause in mistakes_in(tmp_path, content)


def test_a_file_as_people_save_it_reads_the_same(tmp_path):
    text = EXAMPLE.read_text()
    for clean, typed in [('"acme"', '" Acme "'), ("2.5", '"¥2.50"'), ('"openai"', '"OpenAI"')]:
        text = text.replace(clean, typed)
    text = text.replace('example/v1"', 'example/v1/"').replace("\n", "\r\n")
    (tmp_path / "p.toml").write_bytes(text.encode("utf-8-sig"))
    assert read_partner(tmp_path / "p.toml") == read_partner(EXAMPLE)
