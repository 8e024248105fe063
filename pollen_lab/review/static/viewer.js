// The canvas on which a field is shown. All boxes and points are in the pixels of the field's image.

import { clamp } from "./dom.js";

const COLOURS = { open: "#f29400", checked: "#12a150", rejected: "#e5372c", current: "#1f6bff", outline: "#00b7eb" };

export class Viewer {
  zoom = 1;
  centre = [0, 0];
  fitted = true;

  // `scene()` gives { field, picture, items, current, draft, heat, plain }.
  constructor(canvas, scene) {
    Object.assign(this, { canvas, scene, pen: canvas.getContext("2d") });
    new ResizeObserver(() => (this.fitted ? this.fit() : this.draw())).observe(canvas);
  }

  get size() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  get wholeZoom() {
    const [x1, y1, x2, y2] = this.scene().field.view;
    return Math.min((this.size[0] - 12) / (x2 - x1), (this.size[1] - 12) / (y2 - y1));
  }

  toScreen = (point) => point.map((value, axis) => (value - this.centre[axis % 2]) * this.zoom + this.size[axis % 2] / 2);
  toImage = (point) => point.map((value, axis) => (value - this.size[axis] / 2) / this.zoom + this.centre[axis]);

  fit() {
    if (this.scene().field && this.size[0]) this.look(middle(this.scene().field.view), this.wholeZoom);
    this.fitted = true;
  }

  look(centre, zoom = this.zoom) {
    const view = this.scene().field.view;
    this.zoom = clamp(zoom, this.wholeZoom, Math.max(16, this.wholeZoom));
    this.fitted = this.zoom === this.wholeZoom;
    this.centre = centre.map((value, axis) => {
      const reach = Math.min((this.size[axis] / 2 - 6) / this.zoom, (view[axis + 2] - view[axis]) / 2);
      return clamp(value, view[axis] + reach, view[axis + 2] - reach);
    });
    this.draw();
  }

  // The point stays where it is on the screen.
  zoomBy(factor, point = this.centre) {
    const zoom = clamp(this.zoom * factor, this.wholeZoom, Math.max(16, this.wholeZoom));
    this.look(point.map((value, axis) => value - ((value - this.centre[axis]) * this.zoom) / zoom), zoom);
  }

  reveal(box) {
    const outside = this.toScreen(box).some((value, axis) => value < 0 || value > this.size[axis % 2]);
    outside ? this.look(middle(box)) : this.draw();
  }

  draw() {
    const { field, picture, items, current, draft, heat, plain } = this.scene();
    const { canvas, pen } = this;
    [canvas.width, canvas.height] = this.size.map((side) => side * devicePixelRatio);
    if (!field) return;
    canvas.dataset.mapping = [this.zoom, ...this.toScreen([0, 0])];
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.imageSmoothingQuality = "high";
    pen.font = "12px system-ui, sans-serif";
    if (picture) pen.drawImage(picture, ...this.rectangle(field.view));
    if (heat) pen.drawImage(heat.picture, ...this.rectangle(heat.region));
    this.shadeMargin(field);
    if (!plain) {
      items.filter((item) => item !== current).forEach((item) => this.drawItem(item, false));
      if (current && !draft?.item) this.drawItem(current, !draft);
    }
    if (draft) this.drawBox(draft.box, COLOURS.current, [], true);
    this.drawScaleBar(field.um_per_px);
  }

  rectangle(box) {
    const [x1, y1, x2, y2] = this.toScreen(box);
    return [x1, y1, x2 - x1, y2 - y1];
  }

  // Around a square of a large image: what belongs to the next squares.
  shadeMargin({ view, region }) {
    const path = new Path2D();
    [view, region].forEach((box) => path.rect(...this.rectangle(box)));
    this.pen.fillStyle = "#0003";
    this.pen.fill(path, "evenodd");
  }

  drawItem({ grain, box, shift, foreign }, isCurrent) {
    const { pen } = this;
    const rejected = grain.state === "rejected";
    if (grain.size) {
      pen.beginPath();
      grain.size.outline.forEach(([x, y]) => pen.lineTo(...this.toScreen([x + shift[0], y + shift[1]])));
      pen.closePath();
      pen.setLineDash(grain.size.set_aside ? [4, 3] : []);
      Object.assign(pen, { strokeStyle: grain.size.set_aside ? COLOURS.rejected : COLOURS.outline, lineWidth: 1.5 }).stroke();
    }
    this.drawBox(box, COLOURS[isCurrent ? "current" : grain.state], foreign ? [6, 4] : rejected ? [2, 3] : [], isCurrent && !foreign);
    const [x, y, width, height] = this.rectangle(box);
    if (!isCurrent && (rejected || width < 22)) return;
    const text = rejected ? "rejected" : grain.taxon;
    const length = pen.measureText(text).width + 6;
    const [left, top] = [x < this.size[0] && x + width > 0 ? clamp(x - 1, 0, this.size[0] - length) : x, y < 20 ? y + height + 3 : y - 19];
    pen.fillStyle = { open: "#8a5400d9", checked: "#0c6b36d9", rejected: "#a3261ed9" }[grain.state];
    pen.fillRect(left, top, length, 16);
    pen.fillStyle = "#fff";
    pen.fillText(text, left + 3, top + 12);
  }

  drawBox(box, colour, dashes, handles) {
    const { pen } = this;
    const [x, y, width, height] = this.rectangle(box);
    pen.setLineDash(dashes);
    Object.assign(pen, { strokeStyle: colour, fillStyle: colour, lineWidth: colour === COLOURS.current ? 2.5 : 1.5 });
    pen.strokeRect(x, y, width, height);
    for (const corner of handles ? [[0, 0], [width, 0], [0, height], [width, height]] : []) pen.fillRect(x + corner[0] - 3, y + corner[1] - 3, 6, 6);
  }

  drawScaleBar(umPerPx) {
    const { pen } = this;
    const unitsPerPoint = (umPerPx ?? 1) / this.zoom;
    const most = 160 * unitsPerPoint;
    const length = [5, 2, 1].map((step) => step * 10 ** Math.floor(Math.log10(most))).find((value) => value <= most);
    const [points, bottom] = [length / unitsPerPoint, this.size[1] - 12];
    pen.fillStyle = "#000b";
    pen.fillRect(12, bottom - 32, points + 16, 32);
    pen.fillStyle = "#fff";
    pen.fillRect(20, bottom - 10, points, 4);
    pen.fillText(`${Number(length.toPrecision(1))} ${umPerPx ? "µm" : "px"}`, 20, bottom - 15);
  }
}

export const middle = ([x1, y1, x2, y2]) => [(x1 + x2) / 2, (y1 + y2) / 2];
