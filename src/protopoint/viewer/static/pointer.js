// What the pointer does on the scan: orbit and click, or lasso.
import { $ } from "./dom.js";

const HINTS = {
  orbit: "Click a point for its evidence · Drag to turn, right-drag to move, scroll to zoom",
  lasso: "Draw around points; hidden classes stay out · Shift adds, Alt removes",
};
const SLIP = 4; // pixels that a click may move
const MOST_CORNERS = 10000;

export const combining = (event) => (event.altKey ? "remove" : event.shiftKey ? "add" : "replace");

/** Returns a function that chooses the tool, "orbit" or "lasso". */
export function watchPointer(scene, { onPick, onLasso }) {
  const { canvas, controls } = scene, polygon = $("outline").firstElementChild, turning = controls.mouseButtons.LEFT;
  const place = (event) => [event.offsetX, event.offsetY];
  const clamp = (value) => Math.min(Math.max(value, -1), 1);
  let tool, trail = null;

  function choose(name) {
    tool = name;
    controls.mouseButtons.LEFT = tool === "orbit" ? turning : null;
    controls.enableRotate = tool === "orbit";
    canvas.className = tool;
    for (const other of Object.keys(HINTS)) $(other).ariaPressed = other === tool;
    $("hint").textContent = HINTS[tool];
  }

  function finish() {
    const drawn = trail;
    trail = null;
    polygon.removeAttribute("points");
    return drawn;
  }

  canvas.addEventListener("pointerdown", (event) => {
    finish();
    if (event.button === 0 && event.isPrimary) trail = [place(event)];
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!trail || trail.length === MOST_CORNERS) return;
    const [x, y] = trail.at(-1);
    if (Math.hypot(event.offsetX - x, event.offsetY - y) < SLIP) return;
    trail.push(place(event));
    if (tool === "lasso") polygon.setAttribute("points", trail.join(" "));
  });
  canvas.addEventListener("pointercancel", finish);
  canvas.addEventListener("pointerup", (event) => {
    const drawn = finish();
    if (drawn?.length === 1) onPick(scene.pick(...drawn[0]), combining(event));
    if (tool === "lasso" && drawn?.length > 2) {
      const onScreen = ([x, y]) => [(2 * x) / canvas.clientWidth - 1, 1 - (2 * y) / canvas.clientHeight].map(clamp);
      onLasso({ outline: drawn.map(onScreen), matrix: scene.matrix(), combine: combining(event) });
    }
  });
  canvas.addEventListener("dblclick", (event) => {
    const index = scene.pick(...place(event));
    if (index >= 0) scene.turnAround(index);
  });

  for (const name of Object.keys(HINTS)) $(name).onclick = () => choose(name);
  choose("orbit");
  return choose;
}
