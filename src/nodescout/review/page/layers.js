// What lies over the scan, and its switches: outlines, the heatmap and unread tissue.
import { byId, element } from "./dom.js";
import { colourOf } from "./panel.js";

const isOn = (name) => byId(`show-${name}`).checked;

export class Layers {
  marks = [];
  unread = [];
  currentKey = null;
  isBare = false; // while the reviewer holds the key that hides everything

  constructor(viewer, heatKey) {
    this.viewer = viewer;
    byId("ramp").style.background = `linear-gradient(90deg, ${heatKey})`;
    for (const id of ["show-outlines", "show-heatmap", "show-unread", "opacity"]) byId(id).oninput = () => this.show();
  }

  setFindings(findings) {
    const signs = { confirmed: " ✓", rejected: " ✕" };
    this.marks = findings.map((finding) =>
      new Mark(finding.outline.flat(), { finding, label: finding.label + (signs[finding.verdict] ?? ""), colour: colourOf(finding) }),
    );
  }

  setUnread(areas) {
    this.unread = areas.map((area) => new Mark(area.outline.flat(), { hatch: hatchFor(area.cause) }));
    byId("show-unread").disabled = !areas.length;
    byId("unread-key").replaceChildren(...areas.flatMap(({ cause, name }) => [
      Object.assign(hatchFor(cause), { ariaHidden: true }),
      element("span", {}, name),
    ]));
    this.show();
  }

  markOf(finding) {
    return this.marks.find((mark) => mark.finding.key === finding.key);
  }

  findingAt(x, y) {
    return this.frame?.at(x, y)?.finding;
  }

  bare(isBare) {
    if (this.isBare === isBare) return;
    this.isBare = isBare;
    this.show();
  }

  show() {
    byId("heat-key").hidden = !isOn("heatmap") || byId("show-heatmap").disabled;
    byId("unread-key").hidden = !isOn("unread");
    this.viewer.showHeatmap(isOn("heatmap") && !this.isBare ? byId("opacity").valueAsNumber : 0);
    this.viewer.draw();
  }

  draw(pen, projection) {
    this.frame = new MarkLayer(pen, projection);
    if (this.isBare) return;
    const { left, top, scale } = projection;
    for (const area of isOn("unread") ? this.unread : []) {
      const path = new Path2D();
      path.addPath(area.path, new DOMMatrix([scale, 0, 0, scale, left, top]));
      // This is the tissue that the reviewer must read for themselves, so at high power the hatch fades.
      pen.globalAlpha = scale < this.viewer.scaleAt(4) ? 0.6 : 0.12;
      Object.assign(pen, { fillStyle: pen.createPattern(area.hatch, "repeat") }).fill(path, "evenodd");
      pen.globalAlpha = 1;
      casedLine(pen, path, "#e69f00", 1);
    }
    const current = this.marks.find(({ finding }) => finding.key === this.currentKey);
    if (isOn("outlines")) this.frame.draw(this.marks, current, document.querySelectorAll(".float > *, .navigator"));
  }
}
