import pytest
from playwright.sync_api import expect

from tests.browser import browser_page
from tests.grading.labelling import judge, labels_of, make_run
from tests.grading.samples import paired_tasks
from tests.serving import serving_pages

MARKUP = "</div><img src=x onerror=alert(1)><script>document.title='run'</script>"


@pytest.fixture
def served(folder):
    tasks = [
        task | {"model_a": "secret-one", "model_b": "secret-two", "reference": MARKUP} for task in paired_tasks(24)
    ]
    make_run(folder, "run", tasks)
    judge(folder, "run", "secret-judge", dict.fromkeys(range(24), "A"))
    with serving_pages(folder) as served:
        yield served


def start(page, served, name):
    page.goto(f"{served.url}/runs/run/label")
    page.get_by_label("Your name").fill(name)
    page.keyboard.press("Enter")
    expect(page.locator("#mine")).to_contain_text("labelled")


def press(page, key):
    """Press a key, and wait for the pair that follows."""
    before = page.locator("#pair").inner_text()
    page.keyboard.press(key)
    page.wait_for_function("(before) => !busy && (pair.hidden || pair.innerText !== before)", arg=before)


def prefer_alpha(page):
    key = "a" if page.locator("#a").inner_text().startswith("Alpha") else "b"
    press(page, key)
    return key


def showing(page):
    return int(page.locator("#prompt").inner_text().split()[-1])


def test_two_people_label_with_the_keyboard(folder, served):
    with browser_page(expected=["ERR_FAILED"]) as page:
        start(page, served, "Tabatha")
        assert labels_of(folder, "run").by_labeller == {}, "typing the name gave labels"
        assert page.locator("#reference").inner_text() == MARKUP and "secret" not in page.content()

        first = showing(page)
        press(page, "t")
        assert labels_of(folder, "run").by_labeller == {"Tabatha": {first: "tie"}}
        press(page, "u")
        assert (showing(page), labels_of(folder, "run").truth) == (first, {})

        page.route("**/labels", lambda route: route.abort())
        page.keyboard.press("a")
        expect(page.get_by_role("alert")).to_contain_text("The server did not answer")
        assert showing(page) == first
        page.unroute("**/labels")

        press(page, "s")
        keys = [prefer_alpha(page) for _ in range(23)]
        assert set(keys) == {"a", "b"}
        expect(page.locator("#finished")).to_be_visible()
        expect(page.locator("#sentence")).to_contain_text("23 of 24 pairs are labelled, and 0 count")
        page.get_by_text("Show them again").click()
        expect(page.locator("#prompt")).to_have_text(f"Question {first}")
        prefer_alpha(page)
        expect(page.locator("progress")).to_have_attribute("value", "24")

        start(page, served, "bob")
        page.get_by_role("button", name="Tie").dblclick(delay=100)
        expect(page.locator("#mine")).to_have_text("bob: 1 labelled")
        start(page, served, "BOB")
        expect(page.locator("#mine")).to_have_text("bob: 1 labelled")
        assert showing(page) != first
    assert labels_of(folder, "run").by_labeller == {"Tabatha": dict.fromkeys(range(24), "A"), "bob": {first: "tie"}}


def test_the_queue_route_is_blind(served):
    response = served.http.post("/v1/gb/runs/run/queue", json={"labeller": "ann", "count": 100})
    assert "secret" not in response.text and len(response.json()["pairs"]) == 24
    assert list(response.json()["pairs"][0]) == ["code", "prompt", "criteria", "reference", "a", "b"]


@pytest.mark.parametrize(
    ("run", "changes", "status"),
    [
        ("other", {}, 404),
        ("run", {"code": "gb-0000000000000000-x"}, 404),
        ("run", {"preference": "C"}, 400),
        ("run", {"labeller": ""}, 400),
    ],
    ids=["unknown run", "unknown pair", "unknown verdict", "no name"],
)
def test_a_bad_label_is_refused(folder, served, run, changes, status):
    (pair,) = served.http.post("/v1/gb/runs/run/queue", json={"labeller": "ann", "count": 1}).json()["pairs"]
    label = {"labeller": "ann", "code": pair["code"], "preference": "A"} | changes
    assert served.http.put(f"/v1/gb/runs/{run}/labels", json=label).status_code == status
    assert not labels_of(folder, "run").by_labeller
