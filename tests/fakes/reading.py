"""Reads each wire format's request into one form."""

import re

import orjson

_STATE = re.compile(r"^<state>\n(.*)\n</state>$", re.MULTILINE)
_STATED_QUESTIONS = re.compile(r"^<questions>\n(.*)\n</questions>$", re.MULTILINE)
_LABELLED_QUESTION = re.compile(
    r"^(?:Field: ([^\n]*)\n)?Question: (.*?)\n(Answers:|Options:|Levels, lowest first:)\n(.*?)(?:\n\n|\Z)",
    re.MULTILINE | re.DOTALL,
)
_JUDGE_OPENING = "You are a careful, impartial judge. The JSON between the state tags"


def systemone(request, body):
    request.state, request.questions = body["state"], body["questions"]


def decisions(request, body):
    given = body["input"]
    if not isinstance(given, str):
        (part,) = given[0]["content"]
        given = part["data"] if part["type"] == "input_json" else part["text"]
    request.state = given
    request.questions = {question["name"]: _from_decision(question) for question in body["questions"]}


def chat_completions(request, body):
    request.schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
    _conversation(request, body["messages"])


def responses(request, body):
    request.schema = body.get("text", {}).get("format", {}).get("schema")
    _conversation(request, body["input"])


def messages(request, body):
    request.schema = body.get("output_config", {}).get("format", {}).get("schema")
    system = [{"role": "system", "content": body["system"]}] if "system" in body else []
    _conversation(request, system + body["messages"])


def labelled_questions(prompt):
    """From a prompt that asks for one token an answer: each question's name, System One form and tokens by label."""
    for name, instructions, heading, lines in _LABELLED_QUESTION.findall(_STATE.sub("", prompt)):
        options = [line.partition(". ")[::2] for line in lines.splitlines()]
        if heading == "Answers:":
            question, tokens = {"type": "noul"}, {"false": "No", "true": "Yes"}
        elif heading == "Options:":
            criteria = {text.partition(": ")[0]: text.partition(": ")[2] or None for _, text in options}
            question = {"type": "choice", "criteria": criteria}
            tokens = {option: token for option, (token, _) in zip(criteria, options, strict=True)}
        else:
            question = {"type": "score", "criteria": [text for _, text in options]}
            tokens = {str(level): token for level, (token, _) in enumerate(options)}
        yield orjson.loads(name) if name else "", question | {"instructions": instructions}, tokens


def prompt_of(request):
    """All of a conversation's text."""
    return "\n\n".join(message["content"] for message in request.messages)


def _conversation(request, turns):
    request.messages = [{"role": turn["role"], "content": _text(turn["content"])} for turn in turns]
    request.web_search = any(tool["type"].startswith("web_search") for tool in request.body.get("tools", ()))
    prompt = prompt_of(request)
    if prompt.startswith(_JUDGE_OPENING) and (state := _STATE.search(prompt)):
        request.state = orjson.loads(state[1])
        if stated := _STATED_QUESTIONS.search(prompt):
            request.questions = orjson.loads(stated[1])
        else:
            request.questions = {name: question for name, question, _ in labelled_questions(prompt)}


def _text(content):
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content)


def _from_decision(question):
    asked = {"type": question["type"], "instructions": question["instructions"]}
    if question["type"] == "predicate":
        return asked | {"type": "noul"}
    if question["type"] == "score":
        return asked | {"criteria": [level["description"] for level in question["levels"]]}
    return asked | {"criteria": {choice["value"]: choice.get("description") for choice in question["choices"]}}
