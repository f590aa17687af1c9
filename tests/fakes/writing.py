"""Writes each wire format's reply. `judged` is probabilities by question and label; `said` is a chat reply."""

import math
import zlib

import orjson

from tests.fakes.answers import Said
from tests.fakes.reading import labelled_questions, prompt_of


def systemone(request, judged, said):
    answers = {}
    for name, p in judged.items():
        question = request.questions[name]
        if question["type"] == "noul":
            answers[name] = {"type": "noul", "noul": _yes(p)}
            continue
        answers[name] = {"type": question["type"], "probabilities": p, **_summary(question, p)}
        if question["type"] == "score":
            answers[name]["legend"] = {str(level): text for level, text in enumerate(question["criteria"])}
    return {"answers": answers, "usage": {"input_tokens": request.size // 4, "output_tokens": len(answers)}}


def decisions(request, judged, said):
    answers = []
    for name, p in judged.items():
        question = request.questions[name]
        if question["type"] == "noul":
            answers.append({"type": "predicate", "name": name, "probability": _yes(p)})
            continue
        if question["type"] == "score":
            listed = [{"value": int(label), "label": label, "probability": one} for label, one in p.items()]
        else:
            listed = [{"value": label, "probability": one} for label, one in p.items()]
        answers.append({"type": question["type"], "name": name, "probabilities": listed, **_summary(question, p)})
    return {"answers": answers, "usage": _openai_usage(request, len(answers))}


def chat_completions(request, judged, said):
    logprobs = None
    if judged and request.body.get("logprobs"):
        content = _one_token(request, judged) if "logprob_token_ids" in request.body else _json_tokens(request, judged)
        said, logprobs = Said("".join(entry["token"] for entry in content)), {"content": content, "refusal": None}
    said = said or _stated(request, judged)
    refused = said.stop == "refused"
    message = {"role": "assistant", "content": None if refused else said.text, "refusal": "No." if refused else None}
    finish = "length" if said.stop == "truncated" or "logprob_token_ids" in request.body else "stop"
    choice = {"index": 0, "message": message, "logprobs": logprobs, "finish_reason": finish}
    read, written = request.size // 4, len(logprobs["content"]) if logprobs else _tokens(said)
    return {
        "id": "chatcmpl-fake",
        "object": "chat.completion",
        "created": 0,
        "choices": [] if said is NOTHING else [choice],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }


def responses(request, judged, said):
    said = said or _stated(request, judged)
    output = []
    for search in said.searches:
        sources = [{"type": "url", "url": source["url"]} for source in search["sources"]]
        action = {"type": "search", "query": search["query"], "sources": sources}
        output.append({"type": "web_search_call", "id": "ws_fake", "status": "completed", "action": action})
    cited = [
        {"type": "url_citation", "start_index": 0, "end_index": 0, **source}
        for search in said.searches
        for source in search["sources"]
    ]
    part = {"type": "output_text", "text": said.text, "annotations": cited}
    if said.stop == "refused":
        part = {"type": "refusal", "refusal": "No."}
    output.append({"type": "message", "id": "msg_fake", "role": "assistant", "status": "completed", "content": [part]})
    truncated = said.stop == "truncated"
    return {
        "id": "resp_fake",
        "object": "response",
        "created_at": 0,
        "status": "incomplete" if truncated else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if truncated else None,
        "output": [] if said is NOTHING else output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": _openai_usage(request, _tokens(said)),
    }


def messages(request, judged, said):
    said = said or _stated(request, judged)
    content = [{"type": "thinking", "thinking": "", "signature": "fake"}]
    for number, search in enumerate(said.searches):
        use = f"srvtoolu_{number}"
        results = [{"type": "web_search_result", "encrypted_content": "", **source} for source in search["sources"]]
        content.append(
            {"type": "server_tool_use", "id": use, "name": "web_search", "input": {"query": search["query"]}}
        )
        content.append({"type": "web_search_tool_result", "tool_use_id": use, "content": results})
    content.append({"type": "text", "text": said.text})
    searches = {"web_search_requests": len(said.searches), "web_fetch_requests": 0}
    return {
        "id": "msg_fake",
        "type": "message",
        "role": "assistant",
        "content": [] if said is NOTHING else content,
        "stop_reason": {"end": "end_turn", "truncated": "max_tokens", "refused": "refusal"}[said.stop],
        "usage": {"input_tokens": request.size // 4, "output_tokens": _tokens(said), "server_tool_use": searches},
    }


NOTHING = Said()


def token_id(token):
    """The id that the fake's tokenizer gives a token."""
    return zlib.crc32(token.encode()) % 1_000_000


def _stated(request, judged):
    if not judged:
        return NOTHING
    stated = {name: _yes(p) if request.questions[name]["type"] == "noul" else p for name, p in judged.items()}
    return Said(orjson.dumps(stated).decode())


def _one_token(request, judged):
    ((name, _, tokens),) = labelled_questions(prompt_of(request))
    masses = {token_id(tokens.get(label, label)): p for label, p in judged[name].items()}
    return [_entry({f"token_id:{one}": masses.get(one, 0) for one in request.body["logprob_token_ids"]})]


def _json_tokens(request, judged):
    content = []
    for name, _, tokens in labelled_questions(prompt_of(request)):
        if name in judged:
            content.append(_entry({('",' if content else "{") + orjson.dumps(name).decode() + ':"': 1}))
            masses = {tokens.get(label, label): p for label, p in judged[name].items()}
            content.append(_entry(masses, request.body["top_logprobs"]))
    return [*content, _entry({'"}': 1})]


def _entry(masses, most=None):
    top = [
        {"token": token, "logprob": math.log(p) if p > 0 else -9999.0, "bytes": list(token.encode())}
        for token, p in sorted(masses.items(), key=lambda item: -item[1])
    ]
    return top[0] | {"top_logprobs": top[:most]}


def _yes(p):
    return p["true"] if "true" in p else 1 - p["false"]


def _summary(question, p):
    confidence = max(p.values(), default=0)
    if question["type"] == "choice":
        return {"choice": max(p, key=p.get, default=""), "confidence": confidence}
    return {"score": sum(int(level) * one for level, one in p.items()), "confidence": confidence}


def _tokens(said):
    return len(said.text) // 4 + 1


def _openai_usage(request, written):
    return {
        "input_tokens": request.size // 4,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": written,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": request.size // 4 + written,
    }
