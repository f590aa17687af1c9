"""Errors, malformed replies and credentials, through each SDK."""

import asyncio
import copy
import email.utils
import socket
import time
from contextlib import suppress

import pytest

from gb_orchestration.models.calls import CallError, Chat, Exchange, Fault
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.providers.faults import http_error, retry_after
from gb_orchestration.models.questions import InvalidAnswer, checked_answers
from tests.fakes.provider import DROP, FakeProvider, Said, Status
from tests.models.providers.asking import (
    HELLO,
    JUDGEMENT,
    JUDGES,
    ask,
    attempt,
    failure,
    only,
    profile_for,
    with_provider,
)

SDKS = ["systemone", "openai", "anthropic"]
SPEND_LIMIT = b'{"error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}}'
ERRORS = {
    "rate limit": (429, b'{"error":{"message":"See your quota and billing","code":"slow_down"}}', Fault.THROTTLED),
    "spent quota": (429, b'{"error":{"message":"No.","type":"insufficient_quota"}}', Fault.QUOTA),
    "spend limit": (429, SPEND_LIMIT, Fault.QUOTA),
    "no credit": (400, b'{"error":{"message":"Your credit balance is too low."}}', Fault.QUOTA),
    "own limit": (400, b'{"error":{"message":"You have reached your specified API usage limits."}}', Fault.QUOTA),
    "payment": (402, b"", Fault.QUOTA),
    "over a minute's tokens": (429, b'{"error":{"message":"Request too large for gpt-4o"}}', Fault.REJECTED),
    "too long": (400, b'{"detail":{"error_type":"max_tokens_exceeded"}}', Fault.REJECTED),
    "too large": (413, b"<html>Too large</html>", Fault.REJECTED),
    "echoed input": (422, b'{"detail":[{"loc":["state"],"msg":"bad","input":"unknown model"}]}', Fault.REJECTED),
    "unknown model": (400, b'{"detail":"Unknown model: jev-0"}', Fault.SETUP),
    "unsupported setting": (400, b'{"error":{"message":"No.","code":"unsupported_value"}}', Fault.SETUP),
    "account on hold": (400, b'{"error":{"details":{"error_code":"organization_on_hold"}}}', Fault.SETUP),
    "no structured output": (400, b'{"error":{"message":"This response_format type is unavailable"}}', Fault.SETUP),
    "no logprobs": (422, b'{"detail":[{"loc":["body","logprobs"],"msg":"Extra inputs"}]}', Fault.SETUP),
    "bad key": (401, b"null", Fault.SETUP),
    "forbidden": (403, b"[1]", Fault.SETUP),
    "wrong address": (404, b"\xff", Fault.SETUP),
    "unserved architecture": (501, b"{}", Fault.SETUP),
    "timeout": (408, b"", Fault.OUTAGE),
    "server error": (500, b"oops", Fault.OUTAGE),
    "overload": (529, b'{"error":{"type":"overloaded_error"}}', Fault.OUTAGE),
}


@pytest.mark.parametrize(("status", "body", "fault"), ERRORS.values(), ids=ERRORS)
def test_each_error_has_its_fault(status, body, fault):
    assert http_error(status, Exchange(response=body)).fault is fault


@pytest.mark.parametrize(
    ("status", "advice", "fault"),
    [(400, "true", Fault.OUTAGE), (500, "false", Fault.REJECTED), (429, "false", Fault.QUOTA)],
)
def test_a_servers_advice_on_retrying_beats_its_status(status, advice, fault):
    assert http_error(status, Exchange(headers={"x-should-retry": advice})).fault is fault


@pytest.mark.parametrize("kind", SDKS)
def test_errors_pass_through_the_sdk_once_with_their_bytes(fake, kind):
    async def try_each(provider):
        for status, body, fault in ERRORS.values():
            reply = Status(status, {"Retry-After": "7"}, body)
            fake.fault = lambda _, reply=reply: reply
            with pytest.raises(CallError) as caught:
                await provider.judge(JUDGEMENT)
            error = caught.value
            assert (error.fault, error.retry_after, error.exchange.response) == (fault, 7, body)
            assert b"2 + 2?" in error.exchange.request

    with_provider(profile_for(fake, kind), try_each)
    assert len(fake.requests) == len(ERRORS)


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        pytest.param({"retry-after": "1.5"}, 1.5, id="seconds"),
        pytest.param({"retry-after": "2", "retry-after-ms": "250"}, 0.25, id="milliseconds first"),
        pytest.param({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0, id="past date"),
        pytest.param({"retry-after": "nan"}, None, id="NaN"),
        pytest.param({"retry-after": "-1"}, None, id="negative"),
        pytest.param({"retry-after": "soon"}, None, id="words"),
    ],
)
def test_retry_after(headers, seconds):
    assert retry_after(headers) == seconds


def test_retry_after_as_a_date():
    date = email.utils.formatdate(time.time() + 3600, usegmt=True)
    assert retry_after({"retry-after": date}) == pytest.approx(3600, abs=60)


@pytest.mark.parametrize("kind", SDKS)
def test_a_dropped_connection_is_an_outage(fake, kind):
    fake.fault = lambda _: DROP
    assert failure(fake, kind).fault is Fault.OUTAGE
    assert len(fake.requests) == 1


@pytest.mark.parametrize("kind", SDKS)
def test_a_server_never_reached_is_a_wrong_address(fake, kind):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        error = failure(fake, kind, base_url=url)
    assert error.fault is Fault.SETUP
    assert url in str(error)


def test_a_server_that_goes_away_is_an_outage():
    server = FakeProvider().__enter__()

    async def outlive(provider):
        await provider.judge(JUDGEMENT)
        server.__exit__()
        for _ in range(2):
            with pytest.raises(CallError) as caught:
                await provider.judge(JUDGEMENT)
            assert caught.value.fault is Fault.OUTAGE

    with_provider(profile_for(server, "systemone"), outlive)


def damaged(body):
    """The body with each part in turn replaced by a value of another shape."""
    yield from (None, [], "text", {"a": 1}, 1e300)
    for key in body if isinstance(body, dict) else range(min(len(body), 3)) if isinstance(body, list) else ():
        for part in damaged(body[key]) if key != "bytes" else ():
            changed = copy.copy(body)
            changed[key] = part
            yield changed


SEARCH = Chat(HELLO.messages, web_search=True)


@pytest.mark.parametrize(
    ("kind", "asked"),
    [pytest.param(kind, only("preference"), id=kind) for kind in JUDGES]
    + [pytest.param(kind, SEARCH, id=f"{kind} search") for kind in ("openai", "anthropic")],
)
def test_a_malformed_reply_of_any_shape_never_crashes(fake, kind, asked):
    fake.chat = lambda _: Said("Text", searches=[{"query": "q", "sources": [{"url": "u", "title": "t"}]}])

    async def try_each(provider):
        await attempt(provider, asked)
        faults = []
        for body in [b"", b"<html>", b"\xff", b"null", *damaged(fake.answer(fake.requests[0]))]:
            fake.fault = lambda _, body=body: Status(200, body=body)
            try:
                value = (await attempt(provider, asked)).value
            except CallError as error:
                faults.append(error.fault)
                continue
            if isinstance(asked, Chat):
                assert isinstance(value["text"], str)
            else:
                with suppress(InvalidAnswer):
                    checked_answers(asked.questions, value)
        return faults

    faults = with_provider(profile_for(fake, kind), try_each)
    assert faults[:4] == [Fault.INVALID] * 4
    assert set(faults) <= {Fault.INVALID, Fault.UNFINISHED}


@pytest.fixture
def secrets_in_the_environment(monkeypatch):
    for maker in ("TYPESAFE", "OPENAI", "ANTHROPIC"):
        for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"{maker}_{name}", f"secret-{maker}")
        monkeypatch.setenv(f"{maker}_CUSTOM_HEADERS", "X-Gateway: secret\nAuthorization: Bearer secret")


@pytest.mark.usefixtures("secrets_in_the_environment")
@pytest.mark.parametrize("kind", [*SDKS, "vllm"])
@pytest.mark.parametrize(("variable", "sent"), [(None, None), ("OWN_KEY", "Bearer own")], ids=["no key", "own key"])
def test_a_profiles_own_server_gets_only_the_key_it_names(fake, monkeypatch, kind, variable, sent):
    monkeypatch.setenv("OWN_KEY", "own")
    ask(fake, kind, api_key_env=variable)
    headers = fake.requests[0].headers
    assert headers.get("Authorization") == sent
    assert not [name for name, value in headers.items() if "secret" in value]


@pytest.mark.parametrize(("provider", "maker"), list(zip(SDKS, ["TYPESAFE", "OPENAI", "ANTHROPIC"], strict=True)))
def test_a_hosted_profile_uses_its_makers_variables(fake, monkeypatch, provider, maker):
    monkeypatch.setenv(f"{maker}_BASE_URL", fake.url)
    monkeypatch.setenv(f"{maker}_API_KEY", "the-key")
    with_provider(Profile(provider=provider, model="any"), lambda one: one.judge(JUDGEMENT))
    assert fake.requests[0].headers["Authorization"] == "Bearer the-key"


@pytest.mark.parametrize("kind", SDKS)
def test_a_redirect_is_not_followed(fake, kind):
    with FakeProvider() as elsewhere:
        fake.fault = lambda request: Status(307, {"Location": elsewhere.url + request.path})
        assert failure(fake, kind).fault is Fault.SETUP
        assert elsewhere.received == 0


@pytest.mark.parametrize("kind", [*SDKS, "vllm"])
def test_base_url_may_end_in_v1(fake, kind):
    assert ask(fake, kind, base_url=f"{fake.url}/v1/").value.keys() == JUDGEMENT.questions.keys()


@pytest.mark.parametrize("kind", SDKS)
def test_the_connection_pool_allows_the_profiles_concurrency(fake, kind):
    fake.latency = 600

    async def fill(provider):
        calls = [asyncio.create_task(provider.judge(JUDGEMENT)) for _ in range(150)]
        with suppress(TimeoutError):
            async with asyncio.timeout(30):
                while fake.peak_concurrency < 150:
                    await asyncio.sleep(0.01)
        for call in calls:
            call.cancel()
        await asyncio.wait(calls)

    with_provider(profile_for(fake, kind, concurrency=150), fill)
    assert fake.peak_concurrency == 150
