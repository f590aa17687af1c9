// The task table. Only one page of rows is ever in the document.
const PAGE_ROWS = 25, CHUNKS_AT_ONCE = 25, PENDING = -2, FAILED = -3;
const everyRow = index.task.map((_, row) => row);
const view = {filters: new Map(), judge: index.gradingJudge, sort: null, descending: false, page: 0, rows: everyRow};
const preferences = index.columns.filter(column => column.on_pairs && column.question === index.preference && column.choices);
const verdictOf = (column, row) => column.cells[row] < 0 ? null : column.labels[column.choices[row]];

function judgeColumn({header, cells, labels, choices}) {
  const figure = row => `${choices ? `${labels[choices[row]]} ` : ""}${(cells[row] / 100).toFixed(2)}`;
  return {
    header,
    text: row => cells[row] < 0 ? index.gaps[-cells[row]] : figure(row),
    style: row => cells[row] === FAILED ? "failed" : cells[row] < 0 ? "gap" : "",
    key: row => cells[row] < 0 ? null : cells[row] + (choices ? choices[row] * 1000 : 0),
  };
}

function shownColumns() {
  const models = index.sides.map((models, side) =>
    ({header: "AB"[side], text: row => index.models[models[row]] ?? "–", key: row => models[row]}));
  const human = {header: "People", text: row => index.human[row] ?? "", key: row => index.human[row]?.charCodeAt(0) ?? null};
  return [
    {header: "Task", text: row => index.ids[index.task[row]], key: row => row},
    ...index.showModels ? models : [],
    ...index.columns.filter(column => column.on_pairs || column.judge === view.judge).map(judgeColumn),
    ...Object.keys(index.human).length ? [human] : [],
  ];
}

function select() {
  const tests = [...view.filters.values()].filter(Boolean);
  view.rows = everyRow.filter(row => tests.every(test => test(row)));
  const column = shownColumns().find(one => one.header === view.sort);
  if (column) {
    const keys = everyRow.map(row => column.key(row) === null ? Infinity : column.key(row) * (view.descending ? -1 : 1));
    view.rows.sort((first, second) => keys[first] - keys[second] || 0);
  }
  draw(0);
}

function headerCell({header}) {
  const onclick = () => {
    view.descending = view.sort === header && !view.descending;
    view.sort = header;
    select();
  };
  const ariaSort = view.sort !== header ? null : view.descending ? "descending" : "ascending";
  return make("th", {ariaSort}, make("button", {onclick}, header));
}

function tableRow(columns, row) {
  const cell = make("td", {colSpan: columns.length}), opened = make("tr", {className: "task"}, cell);
  const line = make("tr", {className: "row", tabIndex: 0, ariaExpanded: "false"},
    columns.map(column => make("td", {className: column.style?.(row) ?? ""}, column.text(row))));
  line.onkeydown = event => event.key === "Enter" && line.click();
  line.onclick = async () => {
    line.ariaExpanded = String(!opened.isConnected);
    if (opened.isConnected) return opened.remove();
    line.after(opened);
    cell.replaceChildren(make("div", {}, await taskView(row)));
  };
  return line;
}

function draw(page) {
  view.page = page;
  const columns = shownColumns(), start = page * PAGE_ROWS, rows = view.rows.slice(start, start + PAGE_ROWS);
  byId("rows").replaceChildren(make("tr", {}, columns.map(headerCell)), ...rows.map(row => tableRow(columns, row)));
  const [first, last, total] = [start + 1, start + rows.length, view.rows.length].map(count => count.toLocaleString("en"));
  byId("count").textContent = rows.length ? `${first} to ${last} of ${total} rows` : "No row matches";
  byId("previous").disabled = page === 0;
  byId("next").disabled = start + PAGE_ROWS >= view.rows.length;
}

function addMenu(label, choices, choose = test => view.filters.set(label, test)) {
  if (choices.length < 2) return;
  const menu = make("select", {ariaLabel: label}, choices.map(([text]) => make("option", {}, text)));
  menu.onchange = () => {
    choose(choices[menu.selectedIndex][1]);
    select();
  };
  byId("filters").append(menu);
}

function addMenus() {
  const lead = preferences.find(column => column.judge === index.lead) ?? preferences[0];
  const worse = new Set(index.worse), failsChecks = new Set(index.failsChecks);
  const differs = row => index.human[row] && index.human[row] !== "split"
    && preferences.some(column => ![null, index.human[row]].includes(verdictOf(column, row)));
  addMenu("Show", [["All rows", null], ...[
    ["Judges disagree", row => new Set(preferences.map(column => verdictOf(column, row)).filter(Boolean)).size > 1],
    ["A judge differs from people", differs],
    ["Labelled by people", row => row in index.human],
    ["Failed or pending", row => index.columns.some(({cells}) => cells[row] === FAILED || cells[row] === PENDING)],
    ["Fails a code check", row => failsChecks.has(row)],
    ["Got worse", row => worse.has(index.ids[index.task[row]])],
  ].filter(([, test]) => everyRow.some(test))]);
  if (lead) {
    const winner = row => index.sides[["A", "B"].indexOf(verdictOf(lead, row))]?.[row];
    addMenu("Winner", [
      ["Any winner", null],
      ...index.models.map((model, at) => [`${lead.judge} prefers ${model}`, row => winner(row) === at]),
      [`${lead.judge} prefers neither`, row => verdictOf(lead, row) && winner(row) === undefined],
    ]);
  }
  for (const {column, values, codes} of index.slices) {
    addMenu(`By ${column}`, [[`Any ${column}`, null], ...values.map((value, at) => [value, row => codes[row] === at])]);
  }
  const judges = new Set([view.judge, ...index.columns.filter(column => !column.on_pairs).map(column => column.judge)]);
  addMenu("Grades by", [...judges].map(judge => [`Grades by ${judge}`, judge]), judge => view.judge = judge);
}

// Texts are inflated a few chunks at a time and not kept, and a newer search ends an older one.
async function search() {
  const typed = byId("search").value, wanted = typed.trim().toLowerCase(), found = new Set();
  const chunks = [...Array(Math.ceil(index.ids.length / index.chunkTasks)).keys()];
  const searchChunk = async at => (await unpack(`chunk-${at}`)).tasks.forEach((task, offset) => {
    const texts = [task.prompt, ...task.criteria, ...task.responses.map(response => response.text)];
    if (texts.some(text => text.toLowerCase().includes(wanted))) found.add(at * index.chunkTasks + offset);
  });
  showFound(wanted, found);
  for (let at = 0; wanted && at < chunks.length; at += CHUNKS_AT_ONCE) {
    byId("count").textContent = `Searching the texts, ${Math.floor(100 * at / chunks.length)}%`;
    await Promise.all(chunks.slice(at, at + CHUNKS_AT_ONCE).map(searchChunk));
    if (typed !== byId("search").value) return;
  }
  if (wanted) showFound(wanted, found);
}

function showFound(wanted, found) {
  const matches = position => found.has(position) || index.ids[position].toLowerCase().includes(wanted);
  view.filters.set("search", wanted && (row => matches(index.task[row])));
  select();
}

byId("search").oninput = search;
byId("previous").onclick = () => draw(view.page - 1);
byId("next").onclick = () => draw(view.page + 1);
addMenus();
draw(0);
