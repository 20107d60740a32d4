"""Each platform's own ways of hiding an answer, or of seeming to give one."""

import pytest

from sekisho.core.messages import Reply
from sekisho.feed.providers.answers import Reference
from tests.support.asking import route
from tests.support.provider_bodies import (
    OTHER_PAGE,
    PAGE,
    block,
    completion,
    conversed,
    generated,
    interaction,
    message,
    response,
    said,
    search_result,
    searched,
)

REFUSAL = {"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}
NOVA_FAILED = {"toolResult": {"status": "error", "content": [{"text": "[HIDDEN]"}]}}


def incomplete(reason, *output):
    return response(*output, status="incomplete", incomplete_details={"reason": reason})


@pytest.mark.parametrize(
    ("platform", "body"),
    [
        ("openai", response(said("Hm", phase="commentary"), said("Yes.", phase="final_answer"))),
        ("openai", response(said("Yes.", phase="final_answer"), said("Yes.", phase="commentary"))),
        ("openai", response(said("Let me look."), searched(), said("Yes."))),
        ("openai", response(searched("failed"), searched(), said("Yes."))),
        ("anthropic", message(block("Let me look."), search_result([]), block("Ye"), block("s."))),
        ("anthropic", message({"type": "thinking", "thinking": "Hm"}, block("Yes."))),
        ("anthropic", message(search_result({"error_code": "max_uses_exceeded"}), block("Yes."))),
        ("gemini", generated({"text": "Hm", "thought": True}, {"text": "Ye"}, {"text": "s."})),
        ("gemini", interaction({"type": "google_search_result"})),
        ("deepseek", completion("Yes.", reasoning_content="Hm")),
        ("deepseek", Reply(200, [], b"\n\n\n" + Reply.of_json(200, completion("Yes.")).body)),
        ("openai_compatible", completion("<think>Hm</think>\n\nYes.")),
        ("openai_compatible", completion("Hm, so...</think>Yes.")),
        ("openai_compatible", completion([{"type": "text", "text": "Yes."}], None)),
        ("bedrock", conversed({"text": "Hm"}, {"toolUse": {"name": "x"}}, {"text": "Yes."})),
        ("bedrock", conversed({"text": "Ye"}, {"citationsContent": {"content": [{"text": "s."}]}})),
    ],
)
def test_only_the_final_answer_is_the_text(bench, platform, body):
    assert bench.replying(body).ask(route(platform)).text == "Yes."


@pytest.mark.parametrize(
    ("platform", "body", "code", "calls"),
    [
        ("openai", response(REFUSAL), "refused", 1),
        ("openai", response(said("Hm", phase="commentary")), "empty_answer", 1),
        ("openai", incomplete("content_filter", said("Ye")), "refused", 1),
        ("openai", incomplete("steered", said("Ye")), "provider_error", 1),
        ("openai", incomplete("max_output_tokens"), "empty_answer", 1),
        ("openai", response(status="failed", error={"code": "bio_policy"}), "refused", 1),
        ("openai", response(status="failed", error={"code": "server_error"}), "provider_error", 3),
        ("openai", response(searched("failed"), said("Sorry.")), "provider_error", 3),
        ("perplexity", response(said("Ye"), status="failed"), "provider_error", 3),
        ("anthropic", message(block("Ye"), stop_reason="tool_use"), "provider_error", 1),
        ("anthropic", message(block("Ye"), stop_reason="pause_turn"), "provider_error", 4),
        (
            "anthropic",
            message(search_result({"error_code": "unavailable"}), block("Sorry.")),
            "provider_error",
            3,
        ),
        ("gemini", {"promptFeedback": {"blockReason": "OTHER"}}, "refused", 1),
        ("gemini", generated({"text": "Ye"}, finishReason="RECITATION"), "refused", 1),
        ("gemini", generated({"text": "Ye"}, finishReason="CONTINUATION"), "provider_error", 1),
        ("gemini", {}, "provider_error", 3),
        (
            "gemini",
            interaction({"type": "model_output", "error": {"code": 13}}),
            "provider_error",
            3,
        ),
        ("gemini", interaction(status="budget_exceeded"), "provider_error", 1),
        (
            "gemini",
            interaction({"type": "google_search_result", "is_error": True}),
            "provider_error",
            3,
        ),
        ("deepseek", completion("Ye", "insufficient_system_resource"), "provider_error", 3),
        ("openai_compatible", completion(None, refusal="No."), "refused", 1),
        ("openai_compatible", completion("<think>Hm"), "empty_answer", 1),
        ("openai_compatible", {"error": {"code": 402}}, "quota_exhausted", 1),
        ("openai_compatible", {"error": "Internal Server Error"}, "provider_error", 3),
        ("openai_compatible", Reply(200, [], b"<html>Bad gateway"), "provider_error", 3),
        ("bedrock", conversed({"text": "No."}, stop_reason="guardrail_intervened"), "refused", 1),
        ("bedrock", conversed(NOVA_FAILED, {"text": "Sorry."}), "provider_error", 3),
    ],
)
def test_a_failure_inside_a_200_is_a_failure(bench, platform, body, code, calls):
    failure = bench.replying(body).ask(route(platform))

    assert (failure.code, failure.calls) == (code, calls)


@pytest.mark.parametrize("text", ["Use <think> and </think>.", "It ends with `</think>`."])
def test_an_answer_about_think_tags_is_left_whole(bench, text):
    assert bench.replying(completion(text)).ask(route("openai_compatible")).text == text


def test_cited_text_before_a_later_search_is_part_of_a_bedrock_answer(bench):
    cited = {"citationsContent": {"citations": [{"location": {"web": PAGE}}]}}
    body = conversed({"text": "First."}, cited, {"toolUse": {"name": "x"}}, {"text": "Second."})

    answer = bench.replying(body).ask(route("bedrock"))

    assert (answer.text, len(answer.references)) == ("First.\n\nSecond.", 1)


def test_a_pause_is_resumed_with_its_content_unchanged(bench):
    before = [block("First.", PAGE), {"type": "server_tool_use", "input": {"query": None}}]
    after = message(search_result([]), block("Second.", OTHER_PAGE))

    answer = bench.replying(message(*before, stop_reason="pause_turn"), after).ask(
        route("anthropic")
    )

    assert bench.sent[1]["messages"][1]["content"][1] == before[1]
    assert (answer.text, len(answer.references)) == ("First.\n\nSecond.", 2)
    assert answer.usage.input_tokens == 2000


def test_gemini_citations_follow_part_and_offset_and_leave_japanese_text_alone(bench):
    pages = [{"web": {"uri": f"https://{name}.example", "title": name}} for name in "abcd"]
    supports = [
        {"segment": {"partIndex": 1, "text": "はい。"}, "groundingChunkIndices": [0]},
        {"segment": {"startIndex": 9, "text": "はい。"}, "groundingChunkIndices": [1, 99]},
        {"segment": {"endIndex": 9, "text": "はい。"}, "groundingChunkIndices": [2]},
    ]
    grounding = {"groundingChunks": pages, "groundingSupports": supports}
    body = generated({"text": "はい。はい。"}, {"text": "はい。"}, groundingMetadata=grounding)

    answer = bench.replying(body).ask(route("gemini", web_search=True))

    assert answer.text == "はい。はい。はい。"
    assert [each.title for each in answer.references] == ["c", "b", "a"]


@pytest.mark.parametrize("marker", ["[7]", "[web:7]", "[7, 99]"])
def test_perplexity_cites_the_search_results_that_its_text_points_to(bench, marker):
    found = {"type": "search_results", "results": [PAGE | {"id": 1}, OTHER_PAGE | {"id": 7}]}

    answer = bench.replying(response(found, said(f"Yes.{marker}"))).ask(route("perplexity"))

    assert answer.references == (Reference(**OTHER_PAGE, number=7),)
    assert answer.model_used == "real"


def test_references_are_distinct_web_pages_with_titles(bench):
    cited = [
        {"url": "https://www.a.example/x?utm_source=openai&id=1", "title": "1"},
        {"url": "https://www.a.example/x?id=1#part", "title": " The\ntitle "},
        {"url": "https://www.b.example/?q=a b", "title": None},
        {"url": "javascript:alert(1)", "title": "Script"},
        {"url": "https://[broken", "title": "Broken"},
        {"type": "file_citation"},
    ]

    answer = bench.replying(response(said("Yes.", *cited))).ask(route("xai"))

    assert answer.references == (
        Reference("https://www.a.example/x?id=1", "The title"),
        Reference("https://www.b.example/?q=a%20b", "b.example"),
    )
