"""A scripted model, behind the built-in memory or a Gligabao server.

script.json says what each built-in text states (`source|relation|target|start|end`) and what each question looks up
(`entity|relation`, then a time, `start` or `end`). Resolving and answering go by rule, from the facts that the memory
sends, so a memory that stores or retrieves the wrong facts gets wrong answers.
"""

import contextlib
import http.server
import json
import re
import ssl
import threading
from pathlib import Path

import trustme

from gb_orchestration.memory.times import first_moment
from tests.fakes.provider import Said, Status
from tests.gligabao import gligabao_server

SCRIPT = json.loads(Path(__file__).with_name("script.json").read_text())
REGISTER = re.compile(r"(\w+ \w+) lives in (\w+) and works at (\w+ \w+) as")
NEWS = "Airbus opened a plant in Mobile."
DIMENSIONS = 8
SYNONYMS = {"employed_by": "works_at"}


def chat(request):
    """The `chat` hook of the fake provider. The model's name says which flaw it has, if any."""
    stage, given = read(request)
    if stage == "web_search":
        sources = [{"url": "https://example.com/news", "title": "News"}]
        return Said(NEWS, searches=[] if "idle" in request.model else [{"query": "news", "sources": sources}])
    if stage == "summarize_chunk":
        return "Members of a walking club."
    if stage == "extract_graph":
        facts = stated(given["text"])
        edges = [fact for fact in facts if "forgetful" not in request.model or fact["relation"] != "lives_in"]
        names = dict.fromkeys(edge[end] for edge in edges for end in ("source", "target"))
        entities = [{"name": name, "type": "organization", "description": name} for name in names]
        return json.dumps({"entities": entities, "edges": edges})
    if stage == "resolve_edges":
        pairs = {"duplicates": [], "contradictions": [], "corrections": []}
        for new in given["new_facts"] if "blind" not in request.model else ():
            for old in given["existing_facts"]:
                if kind := relation_between(new, old):
                    pairs[kind].append({"new": new["id"], "existing": old["id"]})
        return json.dumps(pairs)
    return json.dumps(answer(given))


def stated(text):
    lines = [*SCRIPT["texts"].get(text, ()), *(["Airbus|operates_in|Mobile"] if text == NEWS else ())]
    for name, city, employer in REGISTER.findall(text):
        lines += [f"{name}|lives_in|{city}", f"{name}|works_at|{employer}"]
    remark = " Correction." if "Correction" in text else " A second job." if "second job" in text else ""
    facts = []
    for line in lines:
        source, relation, target, start, end = [*line.split("|"), "", ""][:5]
        dates = {"valid_at": start and first_moment(start), "invalid_at": end and first_moment(end)}
        fact = {"source": source, "relation": relation, "target": target}
        facts.append(fact | {"description": f"{source} {relation} {target}.{remark}"})
        facts[-1] |= {name: date or None for name, date in dates.items()}
    return facts


def relation_between(new, old):
    same = {part: SYNONYMS.get(new[part], new[part]) == old[part] for part in ("source", "relation", "target")}
    if same["source"] and same["relation"] and "Correction" in new["description"]:
        return "corrections"
    if all(same.values()):
        return "duplicates"
    leaving = new.get("invalid_at") and not new.get("valid_at")
    if not same["relation"] or leaving or "second job" in new["description"] or new["relation"] == "follows":
        return None
    return "contradictions" if same["target" if new["relation"] == "leads" else "source"] else None


def answer(given):
    name, relation, when = [*SCRIPT["questions"].get(given["question"], "|").split("|"), ""][:3]
    facts = [one for one in given["facts"] if one["relation"] == relation and name in (one["source"], one["target"])]
    if when in ("start", "end"):
        words = [fact.get("valid_at" if when == "start" else "invalid_at", "")[:10] for fact in facts]
    else:
        at = first_moment(when or given["current_time"])
        facts = [fact for fact in facts if fact.get("valid_at", "") <= at < fact.get("invalid_at", "9999")]
        words = [fact["source" if fact["target"] == name else "target"] for fact in facts]
    return {"answer": ", ".join(words) or "unknown", "edges": [fact["id"] for fact in facts], "entities": []}


def read(request):
    """A request's stage, and its input in the built-in memory's form."""
    content = request.messages[-1]["content"]
    given = json.loads(content) if content.startswith("{") else _from_gligabao(content)
    marks = {"reference_time": "extract_graph", "new_facts": "resolve_edges", "question": "query"}
    stage = next((stage for key, stage in marks.items() if key in given), "summarize_chunk")
    return "web_search" if request.web_search else stage, given


def _from_gligabao(content):
    given = dict(re.findall(r"<(\w+)>\n(.*?)\n</\1>", content, re.DOTALL))
    fact = r"\[(?P<id>\d+)\] (?P<description>(?P<source>.+?) (?P<relation>[a-z_]+) (?P<target>.+?)\..*?) \("
    for name in given.keys() & {"new_facts", "existing_facts"}:
        given[name] = [found.groupdict() | {"id": int(found["id"])} for found in re.finditer(fact, given[name])]
    edges = re.findall(r"\[edge (\d+)\] (.+?)\(\d+\) --(\w+)--> (.+?)\(\d+\):(.*)", given.get("graph", ""))
    given["facts"] = [
        {"id": int(number), "source": source, "relation": relation, "target": target}
        | dict(re.findall(r"(\w+_at)=([\dTZ:-]+)", rest))
        for number, source, relation, target, rest in edges
    ]
    return given


def _embeddings(asked):
    data = [{"index": index, "embedding": [1.0] * DIMENSIONS} for index in range(len(asked["input"]))]
    return Status(200, body={"model": asked["model"], "data": data, "usage": {"prompt_tokens": 9, "total_tokens": 9}})


@contextlib.contextmanager
def scripted_gligabao(folder, fake, *flags):
    """The real server, with the fake provider's hooks as its model. Its only way out is a proxy on loopback."""
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("api.anthropic.com", "api.openai.com").configure_cert(tls)
    authority.cert_pem.write_to_path(folder / "authority.pem")

    class Proxy(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_CONNECT(self):
            self.send_response(200)
            self.end_headers()
            self.close_connection = True
            with contextlib.suppress(OSError), tls.wrap_socket(self.connection, server_side=True) as inner:
                Proxy(inner, self.client_address, self.server)

        def do_POST(self):
            raw = self.rfile.read(int(self.headers["content-length"]))
            if self.path == "/v1/embeddings":
                reply = _embeddings(json.loads(raw))
            else:
                fake.requests.append(request := fake.read(self.path, self.headers, raw))
                fault = fake.fault(request)
                reply = fault if isinstance(fault, Status) else Status(200, body=fake.answer(request, fault))
            body = json.dumps(reply.body).encode()
            self.send_response(reply.status)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy, contextlib.ExitStack() as stack:
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        stack.callback(proxy.shutdown)
        env = {
            "ANTHROPIC_API_KEY": "scripted",
            "OPENAI_API_KEY": "scripted",
            "HTTPS_PROXY": f"http://127.0.0.1:{proxy.server_port}",
            "SSL_CERT_FILE": str(folder / "authority.pem"),
        }
        config = f"embedding_dimensions = {DIMENSIONS}"
        yield stack.enter_context(gligabao_server(folder, *flags, config=config, env=env, reach=[proxy.server_port]))


def scripted_profiles(fake, kind="anthropic", **fields):
    """A sound model, and cheaper ones: as sound, losing homes, missing contradictions, and never searching."""
    fake.chat = chat
    cheap = {"price_input": 0.1, "price_output": 0.2}
    family = "claude" if kind == "anthropic" else "gpt"
    return {
        name: fake.profile(kind, model=f"{family}-{name}", **(cheap if name != "good" else {}), **fields)
        for name in ("good", "thrifty", "forgetful", "blind", "idle")
    }
