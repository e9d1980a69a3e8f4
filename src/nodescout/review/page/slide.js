// The screen for one slide: it joins the viewer, the tools and the panel, and turns keys and clicks into actions.
import { askSignOff, askSize } from "./dialogs.js";
import { byId, counted, length } from "./dom.js";
import { listenToKeys } from "./keys.js";
import { Layers } from "./layers.js";
import * as panel from "./panel.js";
import { request } from "./server.js";
import { Thumbnails } from "./thumbnails.js";
import { Tools } from "./tools.js";
import { Viewer } from "./viewer.js";

const HIGH_POWER = 20;
const TOAST_MS = 5000;

export class SlideScreen {
  constructor(session, memory, outbox, worklist) {
    Object.assign(this, { session, memory, outbox, worklist, id: null, slide: null, order: [] });
  }

  // OpenSeadragon must be made in an element that is already laid out.
  build() {
    this.viewer = new Viewer();
    this.layers = new Layers(this.viewer, this.session.heat_key);
    this.tools = new Tools(this.viewer);
    this.viewer.onDraw = (pen, projection) => [this.layers, this.tools].forEach((part) => part.draw(pen, projection));
    this.tools.onPick = (x, y) => this.choose(this.layers.findingAt(x, y) ?? this.current);
    this.tools.onOutline = (outline) => this.addDrawing(outline);
    this.tools.onChange = () => this.showHint();
    this.bindControls();
  }

  enter(id) {
    this.id = id;
    byId("slide").hidden = false;
    byId("panel").style.visibility = "hidden";
    byId("slide-name").textContent = byId("patient-name").textContent = "";
    byId("toast").hidden = byId("scan-problem").hidden = true;
    byId("comment").elements.text.value = this.memory.get(`draft ${id}`) ?? "";
    this.memory.set("last opened", id);
    if (!this.viewer) this.build();
  }

  leave() {
    this.rememberPlace();
    this.memory.set(`draft ${this.id}`, byId("comment").elements.text.value);
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    this.tools.choose("move");
    this.viewer.close();
    Object.assign(this, { id: null, slide: null });
    byId("slide").hidden = true;
  }

  rememberPlace() {
    if (this.viewer.slide) this.memory.set(`place ${this.id}`, { place: this.viewer.place, key: this.layers.currentKey });
  }

  async refresh({ afterProblem }) {
    const { id, slide: before } = this;
    const known = before && !afterProblem && !before.scan_problem ? before.revision : "";
    const slide = await request(`slides/${id}/review?revision=${known}`);
    // An action that was stored meanwhile has brought a later state.
    if (slide && this.slide === before) this.update(slide, afterProblem);
    const order = await this.worklist.orderAround(id);
    if (this.id !== id) return;
    this.order = order;
    byId("position").textContent = `${order.indexOf(id) + 1} of ${order.length}`;
    byId("previous-slide").disabled = !this.neighbour(-1);
    byId("next-slide").disabled = !this.neighbour(1);
  }

  update(slide, reopens = false) {
    if (slide.id !== this.id) return;
    const before = this.slide;
    this.slide = slide;
    this.layers.setFindings(slide.findings);
    const shown = ({ fingerprint, scan, heatmap, scan_problem }) => JSON.stringify([fingerprint, scan, heatmap, scan_problem]);
    if (reopens || !before || shown(before) !== shown(slide)) this.open();
    if (before?.status?.signed_at && !slide.status?.signed_at) this.toast("The slide is no longer signed off.");
    document.title = `${slide.name} · NodeScout`;
    byId("panel").style.visibility = "";
    Object.assign(byId("scan-problem"), { hidden: !slide.scan_problem, textContent: slide.scan_problem });
    panel.showAnswers(slide);
    panel.showFindings(slide, this.thumbnails, (finding) => (finding.key === this.layers.currentKey ? this.lookCloser() : this.goTo(finding)));
    panel.showResolution(slide, before);
    panel.showCase(slide, before);
    panel.showNotes(slide);
    panel.showFooter(slide);
    this.choose(this.current);
  }

  open() {
    const { slide, viewer, layers } = this;
    this.rememberPlace();
    const { place, key } = this.memory.get(`place ${slide.id}`) ?? {};
    this.thumbnails?.stop();
    this.thumbnails = new Thumbnails(slide);
    layers.currentKey = key;
    byId("show-heatmap").disabled = !slide.heatmap;
    if (slide.scan_problem) viewer.close();
    else viewer.open(slide, {
      onOpen: () => {
        if (place) viewer.goTo(place);
        else viewer.setPower(0);
        layers.show();
      },
      onSharp: () => this.thumbnails.start(),
    });
    layers.setUnread([]);
    const showUnread = (areas) => this.id === slide.id && layers.setUnread(areas);
    if (slide.has_unread) request(`slides/${slide.id}/unread`).then(showUnread, (error) => this.toast(error.message));
  }

  get current() {
    return this.slide?.findings.find(({ key }) => key === this.layers.currentKey);
  }

  choose(finding) {
    this.layers.currentKey = finding?.key;
    panel.showCurrent(this.slide, finding);
    this.showHint();
    this.viewer.draw();
  }

  goTo(finding) {
    if (!finding) return;
    this.choose(finding);
    if (this.viewer.slide) this.viewer.goTo(this.placeOf(finding));
  }

  placeOf(finding) {
    const { box } = this.layers.markOf(finding);
    return this.viewer.around(grownBy(box, 0.15 * Math.max(box[2], box[3])), HIGH_POWER);
  }

  step(by) {
    const { findings } = this.slide;
    this.goTo(findings[findings.indexOf(this.current) + by]);
  }

  // From the whole finding to its highest probability, and back.
  lookCloser() {
    if (!this.current || !this.viewer.slide) return;
    const whole = this.placeOf(this.current);
    const scale = this.viewer.scaleAt(whole.scale < 0.99 * this.viewer.scaleAt(HIGH_POWER) ? HIGH_POWER : 2 * HIGH_POWER);
    this.viewer.goTo(this.viewer.place.scale > 0.99 * scale ? whole : { centre: this.current.point_px, scale });
  }

  neighbour(by) {
    return this.order.includes(this.id) ? this.order[this.order.indexOf(this.id) + by] : undefined;
  }

  act(action, fields) {
    return this.outbox.add(this.id, { action, fingerprint: this.slide.fingerprint, ...fields });
  }

  // Whether the screen shows all that was done. Undoing and signing must not act on less.
  async isUpToDate() {
    const { id } = this;
    await this.outbox.send();
    const isWaiting = this.outbox.keys.some((key) => key.includes(` ${id} `));
    if (isWaiting) this.toast("That must wait until the earlier actions are saved.");
    return !isWaiting && this.id === id;
  }

  judge(verdict) {
    const { current, slide: { findings } } = this;
    if (current.kind === "place" && verdict === "confirmed") return this.tools.choose("draw");
    if (current.kind === "drawn") return verdict === "rejected" && this.act("erased", { drawing: current.key });
    // Repeating a verdict would end a sign-off for nothing. With actions on their way, the screen may lag.
    if (current.verdict !== verdict || this.outbox.keys.length) this.act("judged", { verdict, outline: current.outline });
    const next = findings.slice(findings.indexOf(current) + 1).find((finding) => !finding.verdict);
    if (next) this.goTo(next);
    else this.toast("That was the last finding. Look over the slide, and sign off.");
  }

  async judgeRest(verdict) {
    if (!(await this.isUpToDate())) return;
    const open = this.slide.findings.filter(panel.isLeft);
    this.act("judged", { verdict, outline: open.flatMap((finding) => finding.outline) });
    this.toast(`${counted(open.length, "lesion")} ${verdict}.`);
  }

  async addDrawing(outline) {
    const { id, slide: before } = this;
    await this.act("drawn", { outline });
    const isNew = ({ key, kind }) => kind === "drawn" && !before.findings.some((finding) => finding.key === key);
    if (this.id === id) this.choose(this.slide.findings.find(isNew) ?? this.current);
  }

  // A size is a deposit's, so a lesion with no verdict is confirmed first.
  async resize(measuredMm) {
    if (!(await this.isUpToDate()) || !this.current) return;
    const { key, outline, verdict, deposit, diameter_mm } = this.current;
    const before = this.slide.deposits[deposit] ?? { diameter_mm, over_200_cells: false };
    const size = measuredMm ? { diameter_mm: measuredMm, over_200_cells: before.over_200_cells } : await askSize(before);
    if (!size) return;
    if (!verdict) this.act("judged", { verdict: "confirmed", outline });
    if (!(await this.isUpToDate())) return;
    const measured = this.slide.deposits[this.slide.findings.find((finding) => finding.key === key)?.deposit];
    if (measured) this.act("measured", { outline: measured.outline, ...size });
    this.tools.choose("move");
  }

  async undo() {
    const last = (await this.isUpToDate()) && this.slide.history.at(-1);
    if (!last) return;
    const { id, slide: before } = this;
    await this.act("undone", { event: last.id });
    if (this.id !== id || this.slide.history.at(-1)?.id === last.id) return;
    const verdicts = new Map(before.findings.map(({ key, verdict }) => [key, verdict]));
    this.goTo(this.slide.findings.find(({ key, verdict }) => verdicts.get(key) !== verdict));
    this.toast(`The ${last.what} is undone.`);
  }

  async signOff() {
    if (!(await this.isUpToDate())) return;
    const { id, slide } = this;
    if (slide.to_sign.conflict) return this.toast(slide.to_sign.conflict);
    const answer = await askSignOff(slide, this.session.reviewer, Boolean(this.neighbour(1)));
    if (!answer) return;
    await this.act("signed", { revision: slide.revision, examined_by_eye: answer.byEye });
    if (answer.goesOn && this.id === id && this.slide.status?.state === "signed_off") location.hash = this.neighbour(1) ?? "";
  }

  showHint() {
    const { name, points, mm } = this.tools;
    let [text, button, onclick] = [null, null, null];
    if (name === "draw") {
      text = "Drag around the tumour, or click its corners";
      if (points.length > 2) [button, onclick] = ["Done", () => this.tools.finish()];
    } else if (name === "ruler") {
      text = mm ? length(mm) : "Drag from one end to the other";
      if (mm && !byId("resize").disabled) [button, onclick] = [`Use for ${panel.titleOf(this.current)}`, () => this.resize(mm)];
    }
    byId("hint").hidden = !text;
    byId("hint-text").textContent = text;
    Object.assign(byId("hint-button"), { hidden: !button, textContent: button, onclick });
  }

  toast(text) {
    Object.assign(byId("toast"), { hidden: false, textContent: text });
    clearTimeout(this.toastTimer);
    this.toastTimer = setTimeout(() => (byId("toast").hidden = true), TOAST_MS);
  }

  bindControls() {
    const clicks = {
      // A double click must not pass a verdict on the next finding too.
      confirm: ({ detail }) => detail < 2 && this.judge("confirmed"),
      reject: ({ detail }) => detail < 2 && this.judge("rejected"),
      "previous-finding": () => this.step(-1),
      "next-finding": () => this.step(1),
      "confirm-rest": () => this.judgeRest("confirmed"),
      "reject-rest": () => this.judgeRest("rejected"),
      resize: () => this.resize(),
      undo: () => this.undo(),
      sign: () => this.signOff(),
      "previous-slide": () => (location.hash = this.neighbour(-1) ?? this.id),
      "next-slide": () => (location.hash = this.neighbour(1) ?? this.id),
      help: () => byId("help-dialog").showModal(),
    };
    for (const [id, onclick] of Object.entries(clicks)) byId(id).onclick = onclick;
    for (const button of byId("powers").children) {
      button.onclick = () => this.viewer.slide && this.viewer.setPower(Number(button.dataset.power));
    }
    byId("tabs").onchange = ({ target }) => {
      for (const tab of document.querySelectorAll(".tab")) tab.hidden = tab.id !== `tab-${target.value}`;
    };
    byId("count").onsubmit = (event) => {
      event.preventDefault();
      const { nodes, positive } = event.target.elements;
      this.act("counted", { nodes: nodes.valueAsNumber, positive_nodes: positive.valueAsNumber });
      document.activeElement.blur();
    };
    byId("resolution").onsubmit = (event) => {
      event.preventDefault();
      const mpp = event.target.elements.mpp.valueAsNumber;
      if (mpp !== this.slide.failed.mpp) this.act("scaled", { mpp });
      document.activeElement.blur();
    };
    byId("comment").onsubmit = (event) => {
      event.preventDefault();
      const text = event.target.elements.text.value.trim().toWellFormed();
      if (text) this.act("commented", { text });
      event.target.reset();
    };
    listenToKeys(this);
  }
}
