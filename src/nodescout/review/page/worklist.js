// The worklist: slides or patients, sorted and filtered.
import { byId, counted, element, isToDo, millimetres, patientSlides, probability, reviewedStage, slideLink, stateChip } from "./dom.js";
import { request } from "./server.js";

const ROWS_AT_ONCE = 100; // more are added on scrolling, so that a list of thousands opens at once
const GRADE_ORDER = ["macro", "micro", "itc", null, "negative"]; // what has no grade may hide anything
const STATE_ORDER = ["new_findings", "in_progress", "not_started", "failed", "signed_off"];
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const signedOff = ({ slides }) => slides.filter((slide) => slide.state === "signed_off").length;
const small = (text) => text && element("small", {}, text);
const graded = (grade, ...text) => element("div", { className: `graded grade-${grade ?? "none"}` }, ...text);

// A column's `key` sorts it, lowest first, and `cell` gives what it shows.
const COLUMNS = {
  slides: [
    { title: "Slide", width: 22, key: (row) => row.name, cell: (row) => [slideLink(row), small(row.isNamesake && row.folder)] },
    {
      title: "Patient",
      width: 12,
      key: (row) => `${row.patient ?? ""} ${row.node ?? ""}`,
      cell: (row) => [row.patient, small(row.node && `node ${row.node}`)],
    },
    { title: "Model", width: 22, key: (row) => row.rank, cell: (row) => [graded(row.model_grade, row.model, small(row.remark))] },
    { title: "Largest", width: 11, key: (row) => -(row.model_mm ?? 0), cell: (row) => [millimetres(row.model_mm)] },
    { title: "Probability", width: 11, wideOnly: true, key: (row) => -(row.probability ?? 1), cell: (row) => [probability(row.probability)] },
    {
      title: "Reviewed",
      width: 20,
      key: (row) => (row.reviewed ? GRADE_ORDER.indexOf(row.reviewed_grade) : GRADE_ORDER.length),
      cell: (row) => [row.reviewed && graded(row.reviewed_grade, element(row.differs ? "b" : "span", {}, row.reviewed), small(millimetres(row.reviewed_mm)))],
    },
    { title: "Review", width: 14, key: (row) => STATE_ORDER.indexOf(row.state), cell: (row) => [stateChip(row.state)] },
  ],
  patients: [
    { title: "Patient", width: 13, key: (row) => row.name, cell: (row) => [row.name] },
    { title: "Model", width: 12, key: (row) => -row.model_rank, cell: (row) => [row.model] },
    { title: "Reviewed", width: 14, key: (row) => -(row.reviewed_rank ?? -1), cell: (row) => [element("b", {}, reviewedStage(row))] },
    { title: "Positive nodes", width: 12, key: (row) => -row.positive_nodes, cell: (row) => [`${row.positive_nodes} of ${row.nodes}`] },
    { title: "Slides", width: 42, key: (row) => -row.slides.length, cell: (row) => [...patientSlides(row), small(row.problems)] },
    { title: "Signed off", width: 11, key: (row) => signedOff(row) / row.slides.length, cell: (row) => [`${signedOff(row)} of ${row.slides.length}`] },
  ],
};

export class Worklist {
  constructor(session, memory) {
    Object.assign(this, { session, memory, form: byId("filters"), scroller: byId("rows"), rows: [] });
    this.settings = memory.get("worklist") ?? { table: "slides", state: "", result: "", text: "", sort: "Model", way: 1, scroll: 0 };
    for (const name of ["table", "state", "result", "text"]) this.form.elements[name].value = this.settings[name];
    byId("results-name").textContent = session.name;
    this.form.onsubmit = (event) => event.preventDefault();
    this.form.oninput = ({ target }) => {
      if (target.name === "table") Object.assign(this.settings, { sort: "Model", way: 1 });
      this.change({ [target.name]: target.value });
    };
    this.scroller.onscroll = () => this.fill(this.scroller.scrollTop);
    this.scroller.onclick = ({ target }) => {
      const id = !target.closest("a") && target.closest("tr")?.dataset.id;
      if (id) location.hash = id;
    };
    byId("continue").onclick = () => (location.hash = this.slides().find(isToDo).id);
  }

  enter() {
    byId("worklist").hidden = false;
    document.title = `${this.session.name} · NodeScout`;
    if (this.data) this.draw();
  }

  // The order is kept as it stands, so that signing a slide off does not move its neighbours.
  leave() {
    this.remember();
    if (this.data) this.keepOrder();
    byId("worklist").hidden = true;
  }

  remember() {
    if (this.rows.length) this.settings.scroll = this.scroller.scrollTop;
    this.memory.set("worklist", this.settings);
  }

  keepOrder() {
    this.memory.set("order", this.slides().filter((slide) => slide.opens).map((slide) => slide.id));
  }

  // The slides to step through. One that was opened by its own address may not be among those last listed.
  async orderAround(id) {
    if (!this.memory.get("order")?.includes(id)) {
      await this.load();
      this.memory.set("order", this.data.slides.filter((slide) => slide.opens).map((slide) => slide.id));
    }
    return this.memory.get("order");
  }

  async load() {
    const data = await request("worklist");
    const names = new Map();
    for (const { name } of data.slides) names.set(name, names.has(name));
    data.slides.forEach((slide, rank) => Object.assign(slide, { rank, isNamesake: names.get(slide.name) }));
    const isChanged = JSON.stringify(data) !== JSON.stringify(this.data);
    this.data = data;
    return isChanged;
  }

  async refresh() {
    if (!(await this.load()) || byId("worklist").hidden) return;
    this.remember();
    this.draw();
  }

  change(settings) {
    Object.assign(this.settings, settings, { scroll: 0 });
    if (this.data) this.draw();
    this.remember();
  }

  passes(slide) {
    const { state, result, text } = this.settings;
    const isResult = { "": true, unexamined: !slide.fully_examined, differs: slide.differs }[result] ?? slide.model_grade === result;
    const isState = { "": true, to_do: isToDo(slide) }[state] ?? slide.state === state;
    return isResult && isState && `${slide.name}\n${slide.patient ?? ""}`.toLowerCase().includes(text.trim().toLowerCase());
  }

  // The rows to show. A patient is shown if any of their slides passes the filters.
  sorted() {
    const { table, sort, way } = this.settings;
    const slides = this.data.slides.filter((slide) => this.passes(slide));
    const patients = new Set(slides.map((slide) => slide.patient));
    const rows = table === "slides" ? slides : this.data.patients.filter((patient) => patients.has(patient.name));
    const { key } = COLUMNS[table].find((column) => column.title === sort);
    return rows.sort((a, b) => way * (typeof key(a) === "string" ? byName(key(a), key(b)) : key(a) - key(b)));
  }

  slides() {
    return this.sorted().flatMap((row) => row.slides ?? [row]);
  }

  draw() {
    const { slides, patients } = this.data;
    const { table, sort, way, scroll } = this.settings;
    const done = signedOff(this.data);
    Object.assign(byId("progress"), { max: slides.length, value: done });
    byId("progress-text").textContent = `${done.toLocaleString("en")} of ${counted(slides.length, "slide")} signed off`;
    byId("tables").hidden = byId("patient-table").hidden = !patients.length && table === "slides";
    byId("continue").disabled = !this.slides().some(isToDo);
    byId("continue").textContent = slides.some((slide) => slide.reviewed) ? "Continue" : "Start";

    this.rows = this.sorted();
    byId("shown").textContent = `${this.rows.length.toLocaleString("en")} of ${this.data[table].length.toLocaleString("en")} shown`;
    const headings = COLUMNS[table].map(({ title, width, wideOnly }) => {
      const onclick = () => this.change({ sort: title, way: title === sort ? -way : 1 });
      const ariaSort = title !== sort ? null : way > 0 ? "ascending" : "descending";
      return element("th", { ariaSort, style: `width: ${width}%`, className: wideOnly ? "wide-only" : "" }, element("button", { onclick }, title));
    });
    this.scroller.querySelector("thead").replaceChildren(element("tr", {}, ...headings));
    this.scroller.querySelector("tbody").replaceChildren();
    this.fill(scroll);
    this.scroller.scrollTop = scroll;
  }

  fill(scroll) {
    const [body, last] = [this.scroller.querySelector("tbody"), this.memory.get("last opened")];
    while (body.rows.length < this.rows.length && body.offsetHeight <= scroll + 2 * this.scroller.clientHeight) {
      for (const row of this.rows.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE)) {
        const cells = COLUMNS[this.settings.table].map(({ cell, wideOnly }) => element("td", { className: wideOnly ? "wide-only" : "" }, ...cell(row)));
        const line = element("tr", { className: row.id === last ? "last-opened" : "" }, ...cells);
        if (row.opens) line.dataset.id = row.id;
        body.append(line);
      }
    }
  }
}
