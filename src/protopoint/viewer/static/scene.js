// The scan in 3D. A frame is drawn only when something has changed.
import { $ } from "./dom.js";
import { FADED, HIDDEN, PLAIN, Painter, SELECTED, fill, heading, makeCamera, makePoints } from "./painter.js";
import { Matrix4, OrbitControls, Vector3 } from "./vendor/three.min.js";

const OBLIQUE = heading(0.56, 0.62), ABOVE = heading(0, Math.PI / 2 - 1e-3);
const LOW = 0.1; // most of a scan lies near its floor
const FLIGHT = 600; // ms
const PICK_REACH = 9; // pixels

export class Scene {
  #frame = 0;
  #flight = null;
  #marked = null;
  #pointScale = 1;

  constructor(canvas, positions, { box, spacing }) {
    Object.assign(this, { canvas, positions, box, spacing });
    this.painter = new Painter(canvas);
    this.points = makePoints(positions);
    this.camera = makeCamera();
    this.camera.position.copy(OBLIQUE);
    this.extent = Math.max(new Vector3(...box[0]).distanceTo(new Vector3(...box[1])), 20 * spacing);
    this.controls = Object.assign(new OrbitControls(this.camera, canvas), {
      zoomToCursor: true,
      minDistance: 4 * spacing,
      maxDistance: 20 * this.extent,
    });
    this.controls.addEventListener("change", () => this.redraw());
    this.controls.addEventListener("start", () => (this.#flight = null));
    canvas.addEventListener("webglcontextrestored", () => this.redraw());
    new ResizeObserver(() => this.redraw()).observe(canvas);
    this.#look(this.#framing(box, OBLIQUE, LOW));
  }

  setColours(colours) {
    fill(this.points, "colour", colours);
    this.redraw();
  }

  /** `hidden` is a set of kinds; `selection` marks points, or is null. */
  setStates(kinds, hidden, selection) {
    const shows = Uint8Array.from({ length: 65536 }, (_, kind) => !hidden.has(kind));
    const state = (kind, i) => (selection?.[i] ? SELECTED : !shows[kind] ? HIDDEN : selection ? FADED : PLAIN);
    fill(this.points, "state", kinds.map(state));
    this.redraw();
  }

  setPointScale(scale) {
    this.#pointScale = scale;
    this.redraw();
  }

  mark(place) {
    this.#marked = place && new Vector3(...place);
    this.#placeMarker();
  }

  showWhole(fromAbove) {
    this.#fly(this.#framing(this.box, fromAbove ? ABOVE : OBLIQUE, LOW));
  }

  /** With some of its surroundings, from the present direction. */
  flyTo(box) {
    const margin = Math.max(0.25 * new Vector3(...box[0]).distanceTo(new Vector3(...box[1])), 25 * this.spacing);
    const wider = box.map((corner, end) => corner.map((value) => value + (end ? margin : -margin)));
    this.#fly(this.#framing(wider, this.camera.position.clone().sub(this.controls.target).normalize()));
  }

  turnAround(index) {
    const target = new Vector3().fromArray(this.positions, 3 * index);
    this.#fly({ target, eye: target.clone().addScaledVector(this.camera.position.clone().sub(target), 0.6) });
  }

  /** From the page's coordinates to clip space, column by column. */
  matrix() {
    this.#updateCamera();
    return new Matrix4().multiplyMatrices(this.camera.projectionMatrix, this.camera.matrixWorldInverse).elements;
  }

  /** The frontmost point drawn over this pixel, else the closest within reach, else -1. */
  pick(x, y) {
    const m = this.matrix(), p = this.positions, states = this.points.geometry.attributes.state.array;
    const { width, height, diameter, limits } = this.#settings();
    const size = (diameter * this.camera.projectionMatrix.elements[5] * height) / 2;
    let front = -1, frontDepth = Infinity, closest = -1, closestGap = PICK_REACH;
    for (let i = 0, j = 0; i < states.length; i++, j += 3) {
      const depth = m[3] * p[j] + m[7] * p[j + 1] + m[11] * p[j + 2] + m[15];
      if (depth < this.camera.near || states[i] === HIDDEN) continue;
      const dx = (((m[0] * p[j] + m[4] * p[j + 1] + m[8] * p[j + 2] + m[12]) / depth + 1) * width) / 2 - x;
      const dy = ((1 - (m[1] * p[j] + m[5] * p[j + 1] + m[9] * p[j + 2] + m[13]) / depth) * height) / 2 - y;
      const gap = Math.sqrt(dx * dx + dy * dy) - Math.min(Math.max(size / depth, limits[0]), limits[1]) / 2;
      if (gap <= 0.5 && depth < frontDepth) [front, frontDepth] = [i, depth];
      if (gap < closestGap) [closest, closestGap] = [i, gap];
    }
    return front >= 0 ? front : closest;
  }

  redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#flight?.();
      this.#frame = 0;
      this.#updateCamera();
      this.painter.paint(this.points, this.camera, this.#settings());
      this.#placeMarker();
      if (this.#flight) this.redraw();
    });
  }

  #settings() {
    const { clientWidth: width, clientHeight: height } = this.canvas, scale = this.#pointScale;
    return { width, height, diameter: 1.9 * this.spacing * scale, limits: [Math.max(1.6 * scale, 1), 14 * scale] };
  }

  #updateCamera() {
    const { camera, canvas } = this;
    camera.aspect = canvas.clientWidth / canvas.clientHeight;
    camera.near = camera.position.distanceTo(this.controls.target) / 100;
    camera.far = camera.position.length() + 10 * this.extent;
    camera.updateProjectionMatrix();
    camera.updateMatrixWorld();
  }

  #placeMarker() {
    const at = this.#marked?.clone().project(this.camera);
    $("marker").hidden = !at || Math.abs(at.z) > 1;
    if (at) Object.assign($("marker").style, { left: `${50 + 50 * at.x}%`, top: `${50 - 50 * at.y}%` });
  }

  /** The closest view along `direction` that holds the box's eight corners, aimed `level` of the way up it. */
  #framing([low, high], direction, level = 0.5) {
    this.#updateCamera();
    const target = new Vector3(...low).lerp(new Vector3(...high), 0.5).setZ(low[2] + level * (high[2] - low[2]));
    const right = this.camera.up.clone().cross(direction).normalize(), up = direction.clone().cross(right);
    const { 0: across, 5: down } = this.camera.projectionMatrix.elements;
    let distance = 20 * this.spacing;
    for (let bits = 0; bits < 8; bits++) {
      const corner = new Vector3(...low.map((value, axis) => ((bits >> axis) & 1 ? high[axis] : value))).sub(target);
      const side = Math.max(Math.abs(corner.dot(right)) * across, Math.abs(corner.dot(up)) * down);
      distance = Math.max(distance, corner.dot(direction) + side);
    }
    return { target, eye: target.clone().addScaledVector(direction, distance) };
  }

  #look({ target, eye }) {
    this.controls.target.copy(target);
    this.camera.position.copy(eye);
    this.controls.update();
    this.redraw();
  }

  #fly(view) {
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) return this.#look(view);
    const start = performance.now(), target = this.controls.target.clone(), eye = this.camera.position.clone();
    this.#flight = () => {
      const time = Math.min((performance.now() - start) / FLIGHT, 1), eased = time * time * (3 - 2 * time);
      this.#look({ target: target.clone().lerp(view.target, eased), eye: eye.clone().lerp(view.eye, eased) });
      if (time === 1) this.#flight = null;
    };
    this.redraw();
  }
}
