"""The traffic policy, in simulated time."""

import random
from statistics import fmean

import pytest

from gb_orchestration.models.calls import CallError, Fault
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.traffic import Unpaced
from tests.models.simulation import LIMITS, bucket, fixed_window, limited, share, simulate


def per_second(result, start, end):
    return sum(start < time <= end for time in result.answered) / (end - start)


def steady(seconds):
    return lambda now: (seconds, None)


@pytest.mark.parametrize(("rate", "retry_after"), [(5, False), (5, True), (40, False), (40, True), (500, True)])
@pytest.mark.parametrize("kind", LIMITS)
def test_an_undeclared_limit_is_held_with_few_refusals(kind, rate, retry_after):
    result = share(kind, rate, 1, retry_after, seed=0)
    assert per_second(result, 0, 60) >= 0.9 * rate
    assert result.refused_share < 0.05


@pytest.mark.parametrize(("rate", "trials"), [(5, 10), (40, 6)])
@pytest.mark.parametrize("kind", LIMITS)
def test_two_runs_that_start_and_end_apart_hold_a_limit_on_average(kind, rate, trials):
    """At 5 a second, a minute allows them 15 refusals in all, and each needs several to find the limit."""
    results = [share(kind, rate, 2, seed % 2, seed) for seed in range(trials)]
    # A sliding window of five has no room for two even streams of over two a second each.
    least = 0.87 if (kind, rate) == ("sliding window", 5) else 0.9
    assert fmean(per_second(result, 0, 60) for result in results) >= least * rate
    assert fmean(result.refused_share for result in results) < (0.06 if rate == 5 else 0.03)


def test_room_that_another_run_leaves_is_soon_taken_up():
    half, whole = bucket(20, 2), bucket(40, 2)
    result = simulate(limited(lambda now: half(now) if now < 20 else whole(now)), seconds=35)
    assert per_second(result, 30, 35) > 36


@pytest.mark.parametrize(("before", "after"), [(40, 200), (200, 10)], ids=["raised", "lowered"])
def test_a_limit_that_changes_is_followed(before, after):
    first, second = bucket(before, before), bucket(after, after)
    result = simulate(limited(lambda now: first(now) if now < 20 else second(now)))
    assert per_second(result, 40, 60) > 0.9 * after
    assert result.refused_share < 0.05


def test_a_run_makes_room_for_one_that_joins():
    result = simulate(limited(bucket(40, 40)), starts=(0, 20), seconds=120)
    assert per_second(result, 0, 120) > 36
    assert result.refused_share < 0.05


def test_everyone_waits_out_a_limit_per_minute():
    result = simulate(limited(fixed_window(5, seconds=60), retry_after=True), seconds=299)
    assert len(result.answered) == 1500
    assert result.refused_share < 0.06


@pytest.mark.parametrize(
    ("latency", "items", "most_seconds", "most_at_once"),
    [
        pytest.param(2, 2000, 22, 256, id="slow: climbs to the profile's concurrency"),
        pytest.param(1, 60, 2.1, 60, id="few items: one extra round trip"),
        pytest.param(0.001, 3600, 0.3, 48, id="instant: no delay and few connections"),
    ],
)
def test_with_no_limit_concurrency_finds_its_level(latency, items, most_seconds, most_at_once):
    result = simulate(steady(latency), items=items)
    assert (len(result.answered), result.most_at_once) == (items, most_at_once)
    assert result.seconds < most_seconds


def test_replies_of_very_different_lengths_are_not_taken_for_a_queue():
    chance = random.Random(0)
    assert simulate(lambda now: (chance.uniform(5, 60), None), seconds=600).most_at_once == 256


def flaky(fault, latency):
    chance = random.Random(0)
    return lambda now: (0.003, CallError(fault, "")) if chance.random() < 0.1 else (latency, None)


def test_random_server_errors_do_not_slow_the_rest():
    assert per_second(simulate(flaky(Fault.OUTAGE, 2), seconds=30), 10, 30) > 0.95 * 256 / 2


def test_random_refusals_do_not_bring_a_run_to_a_crawl():
    assert len(simulate(flaky(Fault.THROTTLED, 0.15), items=3600, seconds=180).answered) == 3600


def test_a_server_that_sheds_load_gets_less():
    busy_until = []

    def serve(now):
        busy_until[:] = [time for time in busy_until if time > now]
        if len(busy_until) >= 50:
            return 0.003, CallError(Fault.OUTAGE, "529")
        busy_until.append(now + 1)
        return 1, None

    result = simulate(serve)
    assert len(result.answered) > 0.75 * 50 * 60
    assert result.failed < 0.15 * len(result.answered)


def test_a_slow_servers_queue_stays_short_of_the_timeout():
    free_at = 0

    def serve(now):
        nonlocal free_at
        free_at = max(free_at, now) + 1
        return free_at - now, None

    result = simulate(serve, seconds=2000)
    assert (result.failed, len(result.answered)) == (0, 1999)


@pytest.mark.parametrize("limit", [{"requests_per_minute": 600}, {"tokens_per_minute": 600_000}], ids=str)
def test_the_profiles_own_limits_are_kept(limit):
    assert len(simulate(steady(0.15), **limit).answered) == pytest.approx(600, rel=0.01)


@pytest.mark.parametrize(
    ("name", "each"),
    [
        ("x-ratelimit-{}-requests", 1),
        ("x-ratelimit-{}-tokens", 1000),
        ("anthropic-ratelimit-requests-{}", 1),
        ("anthropic-ratelimit-input-tokens-{}", 900),
        ("anthropic-ratelimit-output-tokens-{}", 100),
    ],
)
def test_a_limit_in_the_headers_is_used_up_with_hardly_a_refusal(name, each):
    level, at = 600, 0

    def wait(now):
        nonlocal level, at
        level, at = min(600, level + (now - at) * 10), now
        if level < 1:
            return 0.1
        level -= 1
        return 0

    def headers(now):
        return {name.format("limit"): str(600 * each), name.format("remaining"): str(int(level * each))}

    result = simulate(limited(wait), headers=headers)
    assert len(result.answered) == pytest.approx(1200, rel=0.02)
    assert result.refused <= 3 < simulate(limited(bucket(10, 600))).refused


@pytest.mark.parametrize("value", ["-1", "0", "nan", "inf", "", "many"])
def test_senseless_headers_are_ignored(value):
    headers = {f"x-ratelimit-{name}-tokens": value for name in ("limit", "remaining", "reset")}
    assert simulate(steady(0.001), items=500, headers=lambda now: headers).seconds < 0.1


def test_a_model_in_this_process_gets_its_whole_concurrency_at_once():
    traffic, started = Unpaced(Profile(provider="local", model="m", concurrency=100)), 0
    while traffic.opens_at(0) == 0:
        traffic.start(1, 0)
        started += 1
    assert started == 100
