// Where the scan is seen from.
import { clamp } from "./dom.js";
import { heading, makeCamera } from "./painter.js";
import { Matrix4, OrbitControls, Vector3 } from "./vendor/three.min.js";

const OBLIQUE = heading(0.56, 0.62), ABOVE = heading(0, Math.PI / 2 - 1e-3);
const FLIGHT = 600; // ms
const TURN = Math.PI / 24, STRIDE = 0.04; // of one key press: radians, and a share of the distance

const cornersOf = ([low, high]) =>
  Array.from({ length: 8 }, (_, bits) => new Vector3(...low.map((value, axis) => ((bits >> axis) & 1 ? high[axis] : value))));

export class Camera {
  #flight = null;

  constructor(canvas, { box, level, spacing }, onChange) {
    Object.assign(this, { canvas, box, level, spacing, onChange, lens: makeCamera() });
    this.extent = Math.max(new Vector3(...box[0]).distanceTo(new Vector3(...box[1])), 20 * spacing);
    this.lens.position.copy(OBLIQUE);
    this.controls = Object.assign(new OrbitControls(this.lens, canvas), { minDistance: spacing, maxDistance: 20 * this.extent });
    this.turning = this.controls.mouseButtons.MIDDLE = this.controls.mouseButtons.LEFT;
    this.controls.addEventListener("change", onChange);
    this.controls.addEventListener("start", () => (this.#flight = null));
    this.#look(this.#framing(cornersOf(box), OBLIQUE, level));
  }

  /** To a drawing tool, and with it the first finger. */
  leaveLeftButton(leave) {
    this.controls.mouseButtons.LEFT = this.controls.touches.ONE = leave ? null : this.turning;
  }

  showWhole(fromAbove) {
    this.#fly(this.#framing(cornersOf(this.box), fromAbove ? ABOVE : OBLIQUE, this.level));
  }

  /** With some of its surroundings, from the present direction. */
  flyTo(box) {
    const margin = Math.max(0.25 * new Vector3(...box[0]).distanceTo(new Vector3(...box[1])), 25 * this.spacing);
    this.face(cornersOf(box.map((corner, end) => corner.map((value) => value + (end ? margin : -margin)))), this.#back().normalize());
  }

  face(corners, direction) {
    this.#fly(this.#framing(corners, direction, 0.5));
  }

  /** Closer, and from the same direction, so that a map keeps its north. */
  turnAround(target) {
    this.#fly({ target, eye: this.#back().setLength(0.6 * this.lens.position.distanceTo(target)).add(target) });
  }

  /** The angle from the screen's top to north, clockwise; and the scale at the centre of the turn. */
  bearings() {
    const right = new Vector3(1, 0, 0).applyQuaternion(this.lens.quaternion);
    const focal = (this.lens.projectionMatrix.elements[5] * this.canvas.clientHeight) / 2;
    return { north: Math.atan2(right.y, right.x), metresPerPixel: this.#back().length() / focal };
  }

  /** The distance to `anchor` changes by `factor`, and the camera then turns around what lies at that depth. */
  zoom(anchor, factor) {
    const back = this.#back().normalize(), offset = this.lens.position.clone().sub(anchor), depth = offset.dot(back);
    const wanted = clamp(depth * factor, Math.min(3 * this.spacing, depth), 20 * this.extent);
    const eye = anchor.clone().addScaledVector(offset, wanted / depth);
    this.#flight = null;
    this.#look({ eye, target: eye.clone().addScaledVector(back, -wanted) });
  }

  turn(right, down) {
    const { controls } = this, elevation = Math.PI / 2 - controls.getPolarAngle() - down * TURN, back = this.#back();
    const direction = heading(Math.atan2(back.x, -back.y) + right * TURN, clamp(elevation, -1.569, 1.569));
    this.#look({ target: controls.target, eye: controls.target.clone().addScaledVector(direction, back.length()) });
  }

  move(right, down) {
    const shift = new Vector3(right, -down, 0).applyQuaternion(this.lens.quaternion).multiplyScalar(STRIDE * this.#back().length());
    this.#look({ target: shift.clone().add(this.controls.target), eye: shift.add(this.lens.position) });
  }

  /** The place on a pixel's line of sight that is as deep as `level`. */
  placeAt(x, y, level = this.controls.target) {
    this.#update();
    const { clientWidth: width, clientHeight: height } = this.canvas;
    return new Vector3((2 * x) / width - 1, 1 - (2 * y) / height, level.clone().project(this.lens).z).unproject(this.lens);
  }

  /** From the page's coordinates to clip space, column by column. */
  matrix() {
    this.#update();
    return new Matrix4().multiplyMatrices(this.lens.projectionMatrix, this.lens.matrixWorldInverse).elements;
  }

  /** Before each frame. Says whether more are to come. */
  advance() {
    this.#flight?.();
    this.#update();
    return Boolean(this.#flight);
  }

  #back() {
    return this.lens.position.clone().sub(this.controls.target);
  }

  #update() {
    const { lens, canvas } = this;
    lens.aspect = canvas.clientWidth / canvas.clientHeight;
    lens.near = this.#back().length() / 100;
    lens.far = lens.position.length() + 10 * this.extent;
    lens.updateProjectionMatrix();
    lens.updateMatrixWorld();
  }

  /** The closest view along `direction` that holds these corners, aimed `level` of the way up them. */
  #framing(corners, direction, level) {
    this.#update();
    const [low, high] = ["min", "max"].map((end) => corners.reduce((bound, corner) => bound[end](corner), corners[0].clone()));
    const target = low.clone().lerp(high, 0.5).setZ(low.z + level * (high.z - low.z));
    const right = this.lens.up.clone().cross(direction).normalize(), up = direction.clone().cross(right);
    const { 0: across, 5: down } = this.lens.projectionMatrix.elements;
    const distances = corners.map((corner) => {
      const offset = corner.clone().sub(target);
      return offset.dot(direction) + Math.max(Math.abs(offset.dot(right)) * across, Math.abs(offset.dot(up)) * down);
    });
    return { target, eye: target.clone().addScaledVector(direction, Math.max(20 * this.spacing, ...distances)) };
  }

  #look({ target, eye }) {
    this.controls.target.copy(target);
    this.lens.position.copy(eye);
    this.controls.update();
    this.onChange();
  }

  #fly(view) {
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) return this.#look(view);
    const start = performance.now(), target = this.controls.target.clone(), eye = this.lens.position.clone();
    this.#flight = () => {
      const time = Math.min((performance.now() - start) / FLIGHT, 1), eased = time * time * (3 - 2 * time);
      this.#look({ target: target.clone().lerp(view.target, eased), eye: eye.clone().lerp(view.eye, eased) });
      if (time === 1) this.#flight = null;
    };
    this.onChange();
  }
}
