"""The report in a real browser: as a file, and under `gb serve`."""

from playwright.sync_api import expect

from gb_orchestration.report.grading import embedding
from tests.browser import browser_page
from tests.grading.labelling import judge, label
from tests.grading.samples import paired_tasks
from tests.serving import serving_pages
from tests.verdict.runs import knowing, numbered, report, spoiled

HOSTILE = "</script><img src=x onerror=alert(1)> {{ x }}"


def test_the_page_filters_sorts_and_opens_tasks(folder, fake, monkeypatch):
    monkeypatch.setattr(embedding, "CHUNK_TASKS", 10)
    monkeypatch.setattr(embedding, "PAYLOAD_BYTES", 100_000)
    folder.profiles(j=fake.profile())
    fake.judge = knowing
    tasks = [
        task | {"topic": HOSTILE if at < 4 else "plain", "model_a": "<i>x</i>", "model_b": "y"}
        for at, task in enumerate(spoiled(paired_tasks(40), "b", range(12, 32)))
    ]
    tasks[13] |= {"task_id": "<b>&#/?", "response_a": HOSTILE}
    # The second run's answers all come from the cache, and still have their trace.
    for run in ("first", "r"):
        folder.gb("grade", folder.write("in.jsonl", tasks), "--run", run, "--judge", "j")
    judge(folder, "r", "other", numbered("tBB"))
    label(folder, "r", {0: "tie", 1: "A", 14: "A"}, "--random")
    folder.gb("report", "r", "-o", "r.html")

    with browser_page() as page, serving_pages(folder) as served:
        count, rows, opened = page.locator("#count"), page.locator(".row"), page.locator(".task")

        def open_task(text):
            page.fill("#search", text)
            expect(count).to_have_text("1 to 1 of 1 rows")
            rows.first.click()

        for url in ((folder.root / "r.html").as_uri(), f"{served.url}/runs/r"):
            page.goto(url)
            expect(page.locator("#verdict")).to_have_text(report(folder)["sentence"])
            expect(count).to_have_text("1 to 25 of 40 rows")
            expect(rows.first.locator("td")).to_have_text(
                ["t0", "1.00", "1.00", "4.00", "4.00", "tie 1.00", "tie 1.00", "tie"]
            )
            page.click("#next")
            expect(count).to_have_text("26 to 40 of 40 rows")
            page.get_by_role("button", name="B quality").click()
            expect(rows.first).to_contain_text("t12")
            for menu, choice, matches in (
                ("Show", "Judges disagree", 2),
                ("Winner", "j prefers <i>x</i>", 20),
                ("By topic", HOSTILE, 4),
            ):
                page.get_by_label(menu, exact=True).select_option(choice)
                expect(rows).to_have_count(matches)
                page.get_by_label(menu, exact=True).select_option(index=0)

            open_task("ONERROR")
            expect(opened).to_contain_text(HOSTILE)
            expect(opened).to_contain_text("wrong_answer: 1.00")
            expect(opened.locator("details")).to_have_count(3)
            expect(opened.locator("details pre").first).to_contain_text("Question 13")
            assert page.locator("main img, main b, main i").count() == 0

            page.reload()
            open_task("t39")
            expect(opened).to_contain_text("gb trace r" if url.startswith("file") else "j, prefer")

        expect(page.get_by_role("link", name="Label")).to_have_attribute("href", "/runs/r/label")
        assert "trace-0" in served.http.get("/runs/r/report.html").text
        assert served.http.get("/v1/gb/runs/r/report?against=first").json() == report(folder, "r", "--against", "first")
        for path in ("/runs/nobody", "/v1/gb/runs/r/trace?task_id=nobody"):
            assert served.http.get(path).status_code == 404
