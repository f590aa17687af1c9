const ROWS_AT_A_TIME = 200;
const TONES = { correct: "good", partial: "warn", incorrect: "bad", complete: "good", incomplete: "warn" };
const byId = (id) => document.getElementById(id);
let sides, result, shown = ROWS_AT_A_TIME;

// Strings among the children become text nodes, so nothing that a model wrote is ever read as HTML.
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children.filter(Boolean));
  return made;
}
const tag = (text, tone = TONES[text]) => element("span", `tag ${tone ?? ""}`, text);
const row = (cells) => element("tr", "", ...cells.map((cell) => element("td", "", ...[cell].flat())));
const text = (written) => element("div", "text", written);

function responseCell(one, verdictTag) {
  const response = [text(one.response), one.truncated && tag("cut off", "warn")];
  if (one.error) return [...response, tag("errored", "bad"), element("small", "", one.error)];
  if (one.score === null) return [...response, one.response !== null && element("small", "", "not judged yet")];
  const score = tag(`${one.score} ${one.verdict}`, TONES[one.verdict]);
  return [...response, score, verdictTag, element("small", "", one.reason)];
}

function drawCases() {
  const gain = result.baseline?.gain, wanted = byId("filter").value;
  const changes = new Map(["learned", "forgotten"].flatMap((kind) => (gain?.[kind] ?? []).map((at) => [at, kind])));
  const kinds = (one) => ["", one.verdict, one.error && "errored", changes.get(one.row)];
  const chosen = [...sides.model.values()].filter((one) => kinds(one).includes(wanted));
  const rows = chosen.slice(0, shown).map((one) => {
    const change = changes.get(one.row), before = sides.baseline.get(one.row);
    const responses = [responseCell(one, change && tag(change)), ...(before ? [responseCell(before)] : [])];
    return row([`${one.row}`, text(one.question), text(one.reference), ...responses]);
  });
  byId("cases").replaceChildren(...rows);
  byId("more").hidden = chosen.length <= shown;
}

function controlRow({ right, passed, case: one }) {
  const answer = responseCell(one, tag(passed ? "passed" : "failed", passed ? "good" : "bad"));
  return row([right ? "right" : "wrong", text(one.question), text(one.reference), answer]);
}

function draw(latest) {
  result = latest;
  const active = ["pending", "running"].includes(result.status), both = [result, result.baseline].filter(Boolean);
  const sum = (name) => both.reduce((total, figures) => total + figures[name], 0);
  byId("status").replaceWith(Object.assign(tag(result.status), { id: "status" }));
  Object.assign(byId("progress"), { max: 2 * sum("total"), value: sum("answered") + sum("scored") });
  byId("counts").textContent = `${sum("answered")} answered and ${sum("scored")} scored, of ${sum("total")}`;
  byId("cancel").hidden = !active;
  byId("resume").hidden = active || result.status === "complete";
  Object.assign(byId("run"), { hidden: !result.dagster_run_id, href: `${dagster}/runs/${result.dagster_run_id}` });
  byId("headline").textContent = result.headline;
  byId("footnote").textContent = result.footnote;
  const warnings = [result.error, ...result.warnings].filter(Boolean);
  byId("warnings").replaceChildren(...warnings.map((warning) => element("p", "warning", warning)));
  byId("figures").replaceChildren(...result.table.map(row));
  byId("controls").replaceChildren(...result.controls.map(controlRow));
  drawCases();
}

function follow() {
  const stream = new EventSource(`/v1/gb/training/${evalPath}/events`);
  const on = (name, handle) => stream.addEventListener(name, (event) => handle(JSON.parse(event.data)));
  const byRow = (cases = []) => new Map(cases.map((one) => [one.row, one]));
  on("snapshot", (whole) => {
    sides = { model: byRow(whole.cases), baseline: byRow(whole.baseline?.cases) };
    draw(whole);
  });
  on("answer", (answer) => sides[answer.side].set(answer.case.row, answer.case));
  on("batch", (batch) => batch.cases.forEach((one) => sides[batch.side].set(one.row, one)));
  on("progress", draw);
  on("end", (last) => {
    stream.close();
    draw(last);
  });
}

byId("filter").onchange = drawCases;
byId("more").onclick = () => {
  shown += ROWS_AT_A_TIME;
  drawCases();
};
byId("cancel").onclick = () => post(`${evalPath}/cancel`);
byId("resume").onclick = async () => (await post(`${evalPath}/resume`)) && follow();
follow();
