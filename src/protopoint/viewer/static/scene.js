// The scan in 3D. A frame is drawn only when something has changed.
import { Camera } from "./camera.js";
import { $, clamp } from "./dom.js";
import { FADED, HIDDEN, LIFT, PLAIN, Painter, SELECTED, fill, makePoints } from "./painter.js";
import { Vector3 } from "./vendor/three.min.js";

const PICK_REACH = 9; // pixels

export class Scene {
  frontOnly = false; // of selections
  onFrame = () => {};
  #frame = 0;
  #lifted = false;
  #ownShare = 0;
  #marked = null;
  #pointScale = 1;
  #shown = { codes: [], hidden: new Set(), selection: null, slab: null };
  #anchor = null; // of the zoom that is under way

  constructor(canvas, positions, overview) {
    Object.assign(this, { canvas, positions, spacing: overview.spacing, painter: new Painter(canvas), points: makePoints(positions) });
    this.camera = new Camera(canvas, overview, () => this.redraw());
    canvas.addEventListener("webglcontextrestored", () => this.redraw());
    // Ahead of the orbit controls, whose zoom ends at the centre of the turn, wherever the points are.
    canvas.addEventListener("wheel", (event) => this.#onWheel(event), { capture: true, passive: false });
    new ResizeObserver(() => this.redraw()).observe(canvas);
  }

  setColours(colours) {
    fill(this.points, "colour", colours);
    this.redraw();
  }

  /** The scan's RGB, and how much of it shows through the colouring. */
  setOwnColours(colours) {
    fill(this.points, "own", colours);
    this.redraw();
  }

  setOwnShare(share) {
    this.#ownShare = share;
    this.redraw();
  }

  /** Whether the selection is drawn in front of all else. */
  lift(lifted) {
    this.#lifted = lifted;
    this.redraw();
  }

  /** Any of: `codes` by point, the `hidden` set of codes, a `selection` by point or null, and a `slab` or null. */
  setStates(changes) {
    const { codes, hidden, selection, slab } = Object.assign(this.#shown, changes), p = this.positions;
    const hides = new Uint8Array(65536), states = new Uint8Array(p.length / 3), [x, y, z] = slab?.normal ?? [];
    for (const code of hidden) hides[code] = 1;
    for (let i = 0, j = 0; i < states.length; i++, j += 3) {
      const along = slab && x * p[j] + y * p[j + 1] + z * p[j + 2];
      if (selection?.[i]) states[i] = SELECTED; // wherever it is: it is about to be labelled
      else if (hides[codes[i]] || (slab && (along < slab.low || along > slab.high))) states[i] = HIDDEN;
      else states[i] = selection ? FADED : PLAIN;
    }
    fill(this.points, "state", states);
    this.redraw();
  }

  setSlab(slab) {
    this.setStates({ slab });
  }

  setPointScale(scale) {
    this.#pointScale = scale;
    this.redraw();
  }

  mark(place) {
    this.#marked = place && new Vector3(...place);
    this.#placeMarker();
  }

  /** What the server needs to know to select as the scan is drawn. */
  sight() {
    return { matrix: this.camera.matrix(), ...this.#settings(), slab: this.#shown.slab, front_only: this.frontOnly };
  }

  /** The frontmost point drawn over this pixel, else the closest within reach, else -1. */
  pick(x, y, reach = PICK_REACH) {
    const m = this.camera.matrix(), p = this.positions, states = this.points.geometry.attributes.state.array;
    const { width, height, diameter, limits } = this.#settings(), { near, projectionMatrix } = this.camera.lens;
    const size = (diameter * projectionMatrix.elements[5] * height) / 2;
    let front = -1, frontDepth = Infinity, closest = -1, closestGap = reach;
    for (let i = 0, j = 0; i < states.length; i++, j += 3) {
      const depth = m[3] * p[j] + m[7] * p[j + 1] + m[11] * p[j + 2] + m[15];
      if (depth < near || states[i] === HIDDEN) continue;
      const dx = (((m[0] * p[j] + m[4] * p[j + 1] + m[8] * p[j + 2] + m[12]) / depth + 1) * width) / 2 - x;
      const dy = ((1 - (m[1] * p[j] + m[5] * p[j + 1] + m[9] * p[j + 2] + m[13]) / depth) * height) / 2 - y;
      const gap = Math.sqrt(dx * dx + dy * dy) - clamp(size / depth, limits[0], limits[1]) / 2;
      const seenAt = this.#lifted && states[i] === SELECTED ? LIFT * depth : depth;
      if (gap <= 0.5 && seenAt < frontDepth) [front, frontDepth] = [i, seenAt];
      if (gap < closestGap) [closest, closestGap] = [i, gap];
    }
    return front >= 0 ? front : closest;
  }

  /** What is under this pixel, at the depth of the point that is drawn closest to it. */
  placeAt(x, y) {
    const index = this.pick(x, y, Infinity);
    return this.camera.placeAt(x, y, index < 0 ? undefined : new Vector3().fromArray(this.positions, 3 * index));
  }

  zoom(x, y, factor) {
    this.camera.zoom(this.placeAt(x, y), factor);
  }

  redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      const moving = this.camera.advance();
      this.#frame = 0;
      this.painter.paint(this.points, this.camera.lens, { ...this.#settings(), ownShare: this.#ownShare });
      this.onFrame();
      this.#placeMarker();
      if (moving) this.redraw();
    });
  }

  /** Picking goes through every point, so one pick serves a run of wheel events. */
  #onWheel(event) {
    event.preventDefault();
    event.stopImmediatePropagation();
    const { offsetX: x, offsetY: y, timeStamp: time } = event, last = this.#anchor;
    if (!last || time - last.time > 300 || Math.hypot(x - last.x, y - last.y) > 4) this.#anchor = { x, y, time, place: this.placeAt(x, y) };
    const pixels = event.deltaY * (event.deltaMode ? 30 : event.ctrlKey ? 8 : 1); // lines, a pinch, or pixels
    this.camera.zoom(this.#anchor.place, 1.0018 ** clamp(pixels, -400, 400));
  }

  #settings() {
    const { clientWidth: width, clientHeight: height } = this.canvas, scale = this.#pointScale;
    return { width, height, diameter: 1.9 * this.spacing * scale, limits: [Math.max(1.6 * scale, 1), 14 * scale], lifted: this.#lifted };
  }

  #placeMarker() {
    const at = this.#marked?.clone().project(this.camera.lens);
    $("marker").hidden = !at || Math.abs(at.z) > 1;
    if (at) Object.assign($("marker").style, { left: `${50 + 50 * at.x}%`, top: `${50 - 50 * at.y}%` });
  }
}
