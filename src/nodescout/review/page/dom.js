// Small parts that both screens use. Text only ever enters the page as text nodes.
export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

// Something small never reads as nothing, and a size just past a grade's limit never reads as the limit.
export function millimetres(mm) {
  if (!mm) return "";
  const text = mm.toFixed(mm < 10 ? 2 : 1);
  const misleads = [0, 0.2, 2].some((limit) => Number(text) === limit && mm > limit);
  return `${misleads ? (Math.ceil(mm * 1000) / 1000).toFixed(3) : text} mm`;
}

export const length = (mm) => (mm < 0.1 ? `${Math.round(mm * 1000)} µm` : millimetres(mm));

export function probability(value) {
  if (value === null) return "";
  return value > 0.99 ? ">0.99" : value < 0.01 ? "<0.01" : value.toFixed(2);
}

export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const moment = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

const STATE_NAMES = {
  not_started: "Not started",
  in_progress: "In progress",
  signed_off: "✓ Signed off",
  new_findings: "New findings",
  failed: "Failed",
};

export const stateChip = (state) => element("span", { className: `chip ${state}` }, STATE_NAMES[state]);
export const isToDo = ({ state }) => state !== "signed_off" && state !== "failed";

export function slideLink({ id, name, opens }) {
  return opens ? element("a", { href: `#${id}` }, name) : element("span", {}, name);
}

// A patient's stage is not final while any of their slides is still to do.
export function reviewedStage({ reviewed, slides }) {
  return reviewed && slides.some(isToDo) ? `${reviewed}, so far` : reviewed;
}

// One line for each of a patient's slides.
export function patientSlides({ slides }) {
  return slides.map((slide) =>
    element("div", { className: "patient-slide" }, slideLink(slide), slide.reviewed ?? (slide.model !== STATE_NAMES.failed && slide.model), stateChip(slide.state)),
  );
}

// What a tab remembers, also through a reload: the list's order, and the place on each slide.
export class Memory {
  constructor(resultsId) {
    this.prefix = `nodescout ${resultsId}`;
  }

  get(name) {
    return JSON.parse(sessionStorage.getItem(`${this.prefix} ${name}`));
  }

  set(name, value) {
    sessionStorage.setItem(`${this.prefix} ${name}`, JSON.stringify(value));
  }
}
