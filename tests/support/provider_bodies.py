"""Platforms' replies, written for these tests in the shapes that the vendors' SDKs describe."""

from sekisho.core.messages import Reply

PAGE = {"url": "https://a.example/1", "title": "One"}
OTHER_PAGE = {"url": "https://b.example/2", "title": "Two"}


def error(status, body="", **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return Reply.of_json(status, {"error": body}, named)


def response(*output, **fields):
    usage = {"input_tokens": 1000, "output_tokens": 100}
    return {"status": "completed", "model": "real", "output": output, "usage": usage} | fields


def said(text, *pages, **fields):
    part = {"type": "output_text", "text": text, "annotations": pages}
    return {"type": "message", "content": [part]} | fields


def searched(status="completed", action="search"):
    return {"type": "web_search_call", "status": status, "action": {"type": action}}


def message(*content, stop_reason="end_turn"):
    usage = {"input_tokens": 1000, "output_tokens": 100}
    return {"model": "real", "content": content, "stop_reason": stop_reason, "usage": usage}


def block(text, *pages):
    return {"type": "text", "text": text, "citations": pages or None}


def search_result(content):
    return {"type": "web_search_tool_result", "content": content}


def generated(*parts, **fields):
    return {"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"} | fields]}


def interaction(*steps, status="completed"):
    output = {"type": "model_output", "content": [{"text": "Yes.", "annotations": [PAGE]}]}
    return {"object": "interaction", "status": status, "steps": [output, *steps]}


def completion(content, finish_reason="stop", **fields):
    choice = {"message": {"content": content} | fields, "finish_reason": finish_reason}
    return {"choices": [choice]}


def conversed(*content, stop_reason="end_turn"):
    return {"output": {"message": {"content": content}}, "stopReason": stop_reason}
