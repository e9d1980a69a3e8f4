// The scan in OpenSeadragon, with the heatmap over it and a canvas for all that is drawn. Positions are level-0 pixels.
import { byId, element } from "./dom.js";

const UM_PER_PX_AT_1X = 10; // so 20x is 0.5 um for each pixel of the screen
const MAX_POWER = 80;
const { Point } = OpenSeadragon;

export class Viewer {
  onDraw = () => {}; // gets the canvas's pen and the projection, for each frame

  constructor() {
    const gestures = { clickToZoom: false, dblClickToZoom: true, dblClickDragToZoom: false, scrollToZoom: false };
    this.osd = OpenSeadragon({
      element: byId("viewer"),
      drawer: "canvas", // as quick as WebGL for one image, and also where there is no GPU
      showNavigationControl: false,
      keyboardNavEnabled: false,
      showNavigator: true,
      navigatorPosition: "BOTTOM_RIGHT",
      navigatorSizeRatio: 0.17,
      navigatorAutoFade: false,
      navigatorBackground: "#fff",
      navigatorOpacity: 1,
      navigatorDisplayRegionColor: "#0072b2",
      animationTime: 0.3,
      immediateRender: true,
      minPixelRatio: 0.6,
      maxTilesPerFrame: 6, // with more, it also fetches coarser tiles that will never be seen
      minZoomImageRatio: 0.7,
      preserveImageSizeOnResize: true,
      silenceMultiImageWarnings: true,
      gestureSettingsMouse: gestures,
      gestureSettingsTouch: gestures,
      gestureSettingsPen: gestures,
    });
    this.canvas = element("canvas", { id: "overlay" });
    this.osd.canvas.append(this.canvas);
    for (const name of ["viewport-change", "after-resize"]) this.osd.addHandler(name, () => this.drawNow());
    // OpenSeadragon zooms by a fixed step for each event, which a trackpad sends by the dozen.
    byId("viewer").addEventListener("wheel", (event) => {
      event.preventDefault();
      event.stopPropagation();
      const { left, top } = this.canvas.getBoundingClientRect();
      this.zoom(wheelZoom(event), new Point(event.clientX - left, event.clientY - top));
    }, { capture: true, passive: false });
  }

  // `onOpen` is called before any tile is fetched, so that it can choose where to look.
  open(slide, { onOpen, onSharp }) {
    this.close();
    const { width, height, mpp, tile } = slide.scan;
    this.osd.addTiledImage({
      tileSource: pyramid(width, height, tile, (at) => `slides/${slide.id}/scan/${at}?${slide.fingerprint}`),
      success: ({ item }) => {
        if (this.opening !== slide) return this.osd.world.removeItem(item);
        Object.assign(this, { slide, scan: item });
        this.osd.viewport.resize(new Point(this.canvas.clientWidth, this.canvas.clientHeight));
        this.osd.viewport.maxZoomPixelRatio = Math.max(2, (MAX_POWER * mpp) / UM_PER_PX_AT_1X);
        onOpen();
        item.whenFullyLoaded(onSharp);
      },
    });
    this.opening = slide;
  }

  close() {
    this.osd.close();
    Object.assign(this, { opening: null, slide: null, scan: null, heatmap: null });
    this.draw();
  }

  // Its tiles are not fetched until it is first shown.
  showHeatmap(opacity) {
    const { slide } = this;
    if (!slide?.heatmap || (!this.heatmap && !opacity)) return;
    const { columns, rows, cell_px, key } = slide.heatmap;
    this.heatmap ??= new Promise((added) => this.osd.addTiledImage({
      tileSource: {
        ...pyramid(columns, rows, slide.scan.tile, (at) => `slides/${slide.id}/heatmap/${at}?${key}`),
        hasTransparency: () => true,
      },
      width: (columns * cell_px) / slide.scan.width,
      success: ({ item }) => (this.slide === slide ? added(item) : this.osd.world.removeItem(item)),
    }));
    this.heatmap.then((item) => item.setOpacity(opacity));
  }

  // A position is at [left + x * scale, top + y * scale] on the canvas. `now` is false for where a move will end.
  projection(now = true) {
    const [bounds, size] = [this.osd.viewport.getBounds(now), this.osd.viewport.getContainerSize()];
    const perWidth = size.x / bounds.width;
    return { left: -bounds.x * perWidth, top: -bounds.y * perWidth, scale: perWidth / this.slide.scan.width, width: size.x, height: size.y };
  }

  positionAt({ x, y }) {
    const { left, top, scale } = this.projection();
    return [(x - left) / scale, (y - top) / scale];
  }

  // The middle of the view and its scale, which `goTo` takes.
  get place() {
    const { left, top, scale, width, height } = this.projection(false);
    return { centre: [(width / 2 - left) / scale, (height / 2 - top) / scale], scale };
  }

  goTo({ centre, scale }, atOnce = true) {
    const [{ viewport }, { width }] = [this.osd, this.slide.scan];
    viewport.zoomTo((scale * width) / viewport.getContainerSize().x, null, atOnce);
    viewport.panTo(new Point(centre[0] / width, centre[1] / width), atOnce);
    this.draw();
  }

  scaleAt(power) {
    return (power * this.slide.scan.mpp) / UM_PER_PX_AT_1X;
  }

  // The place that shows a box whole, at no more than the given power.
  around(box, maxPower = MAX_POWER) {
    const { width, height } = this.projection();
    return { centre: centreOf(box), scale: Math.min(width / box[2], height / box[3], this.scaleAt(maxPower)) };
  }

  setPower(power) {
    if (power) this.goTo({ ...this.place, scale: this.scaleAt(power) }, false);
    else this.goTo(this.around([0, 0, this.slide.scan.width, this.slide.scan.height]));
  }

  zoom(factor, pixel) {
    if (!this.slide) return;
    const { viewport } = this.osd;
    const zoom = Math.min(Math.max(viewport.getZoom() * factor, viewport.getMinZoom()), viewport.getMaxZoom());
    viewport.zoomTo(zoom, pixel && viewport.pointFromPixel(pixel, true));
  }

  // By parts of the field's width and height.
  pan(across, down) {
    const { width, height } = this.osd.viewport.getBounds();
    this.osd.viewport.panBy(new Point(across * width, down * height)).applyConstraints();
  }

  draw() {
    this.nextFrame ??= requestAnimationFrame(() => this.drawNow());
  }

  drawNow() {
    cancelAnimationFrame(this.nextFrame);
    this.nextFrame = null;
    const { canvas } = this;
    [canvas.width, canvas.height] = [canvas.clientWidth, canvas.clientHeight].map((side) => side * devicePixelRatio);
    if (!this.slide) return;
    const [pen, projection] = [canvas.getContext("2d"), this.projection()];
    pen.scale(devicePixelRatio, devicePixelRatio);
    this.onDraw(pen, projection);

    const umPerPx = this.slide.scan.mpp / projection.scale;
    const [bar, power] = [scaleBar(umPerPx), UM_PER_PX_AT_1X / umPerPx];
    byId("scale").textContent = bar.text;
    byId("scale").style.width = `${bar.px}px`;
    byId("power").textContent = `${Number(power.toPrecision(2))}×${projection.scale > 1.5 ? ", enlarged" : ""}`;
    for (const button of byId("powers").children) button.ariaPressed = Math.abs(button.dataset.power / power - 1) < 0.02;
  }
}

// A tile source whose coarsest level is one tile. The server counts levels from the finest.
function pyramid(width, height, tileSize, addressOf) {
  const maxLevel = Math.ceil(Math.log2(Math.max(width, height)));
  const minLevel = Math.min(maxLevel, Math.log2(tileSize));
  const getTileUrl = (level, column, row) => addressOf(`${maxLevel - level}/${column}/${row}`);
  return { width, height, tileSize, minLevel, maxLevel, getTileUrl };
}
