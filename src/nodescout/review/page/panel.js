// Fills in the panel beside the slide.
import { byId, counted, element, millimetres, moment, patientSlides, probability, reviewedStage, stateChip } from "./dom.js";

const MAX_LISTED = 300; // findings; the keys and the slide reach the rest
const KIND_NAMES = { lesion: "Lesion", drawn: "Drawing", earlier: "Earlier lesion", place: "Place" };
const HEADINGS = {
  lesion: "Lesions, largest first",
  drawn: "Drawn by you",
  earlier: "Confirmed in an earlier result",
  place: "Suspicious places, not counted as lesions",
};
const write = (id, text) => (byId(id).textContent = text ?? "");

export const isOpenLesion = ({ kind, verdict }) => kind === "lesion" && !verdict;
// A verdict on all that is left must not overrule one that the reviewer gave before.
export const isLeft = (finding) => isOpenLesion(finding) && !finding.holds_confirmed;
export const titleOf = ({ kind, label }) => `${KIND_NAMES[kind]} ${label}`;

export function colourOf({ kind, verdict }) {
  return { confirmed: "#ffe14d", rejected: "#aab1b9" }[verdict] ?? (kind === "place" ? "#ffffff" : "#4dffff");
}

export function showAnswers({ id, name, model, status, patient, reviewed_headline, shortfall, to_sign, findings }) {
  const node = patient?.slides.find((slide) => slide.id === id).node;
  write("slide-name", name);
  write("patient-name", patient && `Patient ${patient.name}${node ? `, node ${node}` : ""}`);
  write("model-grade", model.headline);
  write("model-size", `${model.at_least ? "at least " : ""}${millimetres(model.largest_mm) || "–"}`);
  write("reviewed-grade", reviewed_headline ?? "Not started");
  byId("reviewed-grade").className = status ? `grade-${status.grade ?? "none"}` : "muted";
  write("reviewed-size", `${status?.at_least ? "at least " : ""}${millimetres(status?.largest_mm) || "–"}`);
  byId("stages").hidden = !patient;
  write("model-stage", patient?.model);
  write("reviewed-stage", (patient && reviewedStage(patient)) ?? "–");
  const added = findings.filter((finding) => finding.is_new).length;
  const warnings = [
    added && `A new detection found ${counted(added, "lesion")} after the sign-off.`,
    to_sign.conflict,
    !status?.examined_by_eye && shortfall,
  ];
  byId("warnings").replaceChildren(...warnings.filter(Boolean).map((text) => element("p", { className: "warning" }, text)));
}

// A slide with a result has its resolution from detection, and a file that cannot be read needs none.
export function showResolution({ failed, scan }, before) {
  byId("resolution").hidden = !failed || !scan.width;
  if (failed && failed.mpp !== before?.failed?.mpp) byId("resolution").elements.mpp.value = failed.mpp ?? "";
}

export function showFooter({ status, history, scan_problem }) {
  const signed = status?.signed_at ? [stateChip("signed_off"), ` by ${status.signed_by}, ${moment(status.signed_at)}`] : [];
  byId("signed").replaceChildren(...signed);
  write("undo", `Undo ${history.at(-1)?.what ?? ""}`);
  byId("undo").disabled = !history.length;
  byId("sign").disabled = Boolean(scan_problem) || status?.state === "signed_off";
}

export function showCurrent(slide, finding) {
  const deposit = slide.deposits[finding?.deposit];
  const lesions = slide.findings.filter(({ kind }) => kind === "lesion").length;
  if (finding) {
    write("finding-title", `${titleOf(finding)}${finding.kind === "lesion" ? ` of ${lesions}` : ""}${finding.diameter_mm ? `: ${sizeOf(slide, finding)}` : ""}`);
    write("finding-facts", factsOf(finding, deposit).filter(Boolean).join(" "));
  } else {
    const places = slide.findings.filter(({ kind }) => kind === "place").length;
    const totals = [lesions && counted(lesions, "lesion"), places && counted(places, lesions ? "place" : "suspicious place")];
    write("finding-title", totals.filter(Boolean).join(", ") || (slide.failed ? "Not examined by the model" : "No findings"));
    write("finding-facts", slide.findings.length ? "Choose one, or step through them." : "If you see tumour, draw around it.");
  }
  byId("previous-finding").disabled = slide.findings.indexOf(finding) < 1;
  byId("next-finding").disabled = finding === slide.findings.at(-1);
  const isUsable = finding && !slide.scan_problem;
  byId("confirm").firstChild.textContent = finding?.kind === "place" ? "Outline it" : "Confirm";
  byId("reject").firstChild.textContent = finding?.kind === "drawn" ? "Erase" : "Reject";
  Object.assign(byId("confirm"), { disabled: !isUsable, ariaPressed: finding?.verdict === "confirmed" });
  Object.assign(byId("reject"), { disabled: !isUsable || (finding.kind === "place" && finding.verdict === "confirmed"), ariaPressed: finding?.verdict === "rejected" });
  byId("resize").disabled = !isUsable || finding.kind === "place" || finding.verdict === "rejected";
  for (const row of byId("findings").querySelectorAll("button")) {
    row.ariaCurrent = row.value === finding?.key;
    if (row.value === finding?.key) row.scrollIntoView({ block: "nearest" });
  }
}

function sizeOf(slide, { deposit, diameter_mm, at_least }) {
  if (slide.deposits[deposit]?.measured) return millimetres(slide.deposits[deposit].diameter_mm);
  return `${at_least ? "at least " : ""}${millimetres(diameter_mm)}`;
}

function factsOf(finding, deposit) {
  const isJoined = deposit && !deposit.measured && deposit.diameter_mm > finding.diameter_mm + 0.005;
  return [
    (deposit ?? finding).grade_name && `${(deposit ?? finding).grade_name}.`,
    deposit?.measured && `You corrected it from ${millimetres(finding.diameter_mm)}.`,
    isJoined && `One deposit of ${millimetres(deposit.diameter_mm)} with the tumour beside it.`,
    finding.holds_confirmed && "You confirmed part of it before. Rejecting it withdraws that.",
    finding.at_least && !deposit?.measured && "It may go on where the slide was not read.",
    (deposit ?? finding).near_limit && "Close to a size limit.",
    finding.probability !== null && `Highest probability ${probability(finding.probability)}.`,
  ];
}

export function showFindings(slide, thumbnails, onChoose) {
  const rows = [];
  const listed = slide.findings.filter(({ kind }, index) => index < MAX_LISTED || kind !== "lesion");
  listed.forEach((finding, index) => {
    if (finding.kind !== listed[index - 1]?.kind) rows.push(element("h3", {}, HEADINGS[finding.kind]));
    const verdict = { confirmed: "✓ Tumour", rejected: "✕ Rejected" }[finding.verdict];
    rows.push(element(
      "button",
      { className: "finding", value: finding.key, onclick: () => onChoose(finding) },
      thumbnails.of(finding),
      element("b", { style: `--mark: ${colourOf(finding)}` }, finding.label),
      finding.diameter_mm ? sizeOf(slide, finding) : `Probability ${probability(finding.probability)}`,
      element("span", { className: "push" }, finding.is_new ? element("span", { className: "chip new_findings" }, "New") : verdict),
    ));
  });
  if (listed.length < slide.findings.length) rows.push(element("h3", {}, `Press → for lesions past ${MAX_LISTED}.`));
  byId("findings").replaceChildren(...rows);
  const open = slide.findings.filter(isLeft).length;
  byId("rest").hidden = open < 2 || Boolean(slide.scan_problem);
  write("rest-text", `${counted(open, "lesion")} left`);
}

export function showCase({ status, patient }, before) {
  if (!before || before.status?.nodes !== status?.nodes || before.status?.positive_nodes !== status?.positive_nodes) {
    byId("count").elements.nodes.value = status?.nodes ?? "";
    byId("count").elements.positive.value = status?.positive_nodes ?? "";
  }
  write("nodes-title", Number.isInteger(status?.nodes) ? `Nodes (${status.positive_nodes}/${status.nodes})` : "Nodes");
  byId("patient").replaceChildren(...(patient ? [
    element("h3", {}, `Patient ${patient.name}: ${patient.positive_nodes} of ${counted(patient.nodes, "node")} positive`),
    ...patientSlides(patient),
    element("p", { className: "muted" }, patient.problems),
  ] : []));
}

export function showNotes({ id, name, history, notes }) {
  const comments = history.filter((event) => event.comment).reverse();
  write("notes-title", comments.length ? `Notes (${comments.length})` : "Notes");
  byId("comments").replaceChildren(...comments.map(({ comment, reviewer, time }) =>
    element("p", {}, element("small", {}, `${reviewer}, ${moment(time)}`), element("span", {}, comment)),
  ));
  byId("notes").replaceChildren(...notes.map((note) => element("li", {}, note)));
  Object.assign(byId("geojson"), { href: `slides/${id}/reviewed.geojson`, download: `${name}.reviewed.geojson` });
}
