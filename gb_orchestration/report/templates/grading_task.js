// One opened task. Users' text only ever becomes text nodes.
const byId = id => document.getElementById(id);
const STATUSES = ["answered", "abstained", "not answered yet", "failed", "not asked"];

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(child => child || child === 0));
  return element;
}

async function unpack(id) {
  const binary = atob(byId(id).textContent), bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).json();
}

const index = await unpack("index");
const asText = value => typeof value === "string" ? value : JSON.stringify(value);
const section = (title, text) => text ? [make("h4", {}, title), make("pre", {className: "prose"}, text)] : [];
const listed = value => [value ?? []].flat().join("\n");
const carried = record => Object.entries(record.carried).map(([name, value]) => `${name}: ${asText(value)}`).join("\n");

function answerTable(chunk, onPairs, row) {
  const said = answers => answers.status[row]
    ? [STATUSES[answers.status[row]], answers.reasons[row]].filter(Boolean).join(": ")
    : answers.labels.map((label, at) => [label, answers.p[row][at]]).filter(([, p]) => p)
      .map(([label, p]) => `${label}: ${(p / 100).toFixed(2)}`).join(" · ");
  return make("table", {}, chunk.answers.filter(answers => answers.onPairs === onPairs).map(answers =>
    make("tr", {}, [answers.judge, answers.question, said(answers)].map(text => make("td", {}, text)))));
}

function responseView(chunk, side, row, response) {
  const failures = response.check_failures;
  return make("div", {},
    make("h4", {}, `${side}: ${response.model}`),
    make("pre", {className: "prose"}, response.problem ? `No response (${response.problem})` : response.text),
    failures && make("small", {className: failures.length ? "failed" : ""},
      failures.length ? `Fails its checks: ${failures.join("; ")}` : "Passes its checks"),
    make("small", {className: "text"}, carried(response)),
    answerTable(chunk, false, row));
}

async function attemptsOf(position) {
  const id = `trace-${Math.floor(position / index.chunkTasks)}`;
  if (!served) return byId(id) ? (await unpack(id))[position] ?? [] : null;
  const query = new URLSearchParams({task_id: index.ids[position]});
  const answer = await fetch(`/v1/gb/runs/${index.run}/trace?${query}`).catch(() => null);
  if (!answer?.ok) return null;
  return (await answer.json()).flatMap(({attempts, ...item}) => attempts.map(attempt => ({...item, ...attempt})));
}

async function traceView(position) {
  const attempts = await attemptsOf(position);
  if (!attempts) {
    return make("small", {}, `The raw payloads are not in this page. Give this task's id to: gb trace ${index.run}`);
  }
  if (!attempts.length) return make("small", {}, "No request was made for this task.");
  return attempts.map(one => make("details", {},
    make("summary", {className: one.error ? "failed" : ""},
      `${one.judge}, ${one.stage}, ${one.subject}: ${one.error ? `failed (${one.error})` : "succeeded"}, `
      + `${one.model_version ?? "version unknown"}, ${one.seconds.toFixed(2)} s`),
    make("pre", {}, one.request), make("pre", {}, one.response)));
}

async function taskView(row) {
  const position = index.task[row];
  const chunk = await unpack(`chunk-${Math.floor(position / index.chunkTasks)}`);
  const task = chunk.tasks[position % index.chunkTasks], pair = row - chunk.firstPair;
  const responses = chunk.tasks.flatMap(one => one.responses);
  const sides = chunk.sides.map(rows => rows[pair]).filter(at => at >= 0);
  return [
    section("Prompt", task.prompt), section("Criteria", listed(task.criteria)),
    section("Reference", listed(task.reference)), make("small", {className: "text"}, carried(task)),
    make("div", {className: "beside"}, sides.map((at, side) => responseView(chunk, "AB"[side], at, responses[at]))),
    sides.length > 1 && [make("h4", {}, "Both together"), answerTable(chunk, true, pair)],
    make("h4", {}, "Trace"), await traceView(position),
  ].flat();
}
