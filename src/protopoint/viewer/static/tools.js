// Clicks and strokes on the scan. The mouse and the keyboard hold the same pen.
import { cutAlong } from "./cut.js";
import { $, clamp } from "./dom.js";
import { send, showEvidence, sight, state } from "./state.js";

const HINTS = {
  orbit: "Click a point or an object · Drag to turn, right-drag to move, scroll to zoom",
  fill: "Click an object or a surface · Drag to turn, right-drag to move",
  lasso: "Draw around points · Shift adds, Alt removes · Middle-drag to turn",
  brush: "Paint over points · Alt removes · Middle-drag to turn",
  section: "Draw a line across the scan",
};
const SLIP = 4; // pixels that a click may move
const MOST_CORNERS = 10000;
const frontOnly = { orbit: false, fill: false, lasso: false, brush: true, section: false };
let tool, trail = null, cursor = null;

export const combining = (event, usual = "replace") => (event.altKey ? "remove" : event.shiftKey ? "add" : usual);
export const isDrawingTool = () => tool !== "orbit" && tool !== "fill";
const radius = () => $("brush-size").valueAsNumber;

export function startTools() {
  const { canvas, camera } = state.scene, place = (event) => [event.offsetX, event.offsetY];
  canvas.addEventListener("pointerdown", (event) => {
    pen.cancel();
    pen.moveTo(place(event), tool === "brush");
    if (event.button === 0 && event.isPrimary) pen.down();
  });
  canvas.addEventListener("pointermove", (event) => pen.moveTo(place(event), tool === "brush"));
  canvas.addEventListener("pointerup", pen.up);
  canvas.addEventListener("pointercancel", pen.cancel);
  canvas.addEventListener("pointerleave", () => ($("cursor").hidden = true));
  canvas.addEventListener("dblclick", (event) => tool !== "brush" && tool !== "fill" && camera.turnAround(state.scene.placeAt(...place(event))));

  for (const name of Object.keys(HINTS)) $(name).onclick = () => choose(name);
  $("front-only").onchange = ({ target }) => (state.scene.frontOnly = frontOnly[tool] = target.checked);
  $("brush-size").oninput = sizeCursor;
  $("point-size").oninput = ({ target }) => state.scene.setPointScale(2 ** target.valueAsNumber);
  $("whole").onclick = () => camera.showWhole(false);
  $("top").onclick = () => camera.showWhole(true);
  choose(state.overview.is_bare ? "fill" : "orbit");
}

function choose(name) {
  tool = name;
  pen.cancel();
  state.scene.camera.leaveLeftButton(isDrawingTool());
  state.scene.frontOnly = $("front-only").checked = frontOnly[tool];
  $("scan").className = $("outline").dataset.tool = tool;
  for (const other of Object.keys(HINTS)) $(other).ariaPressed = other === tool;
  $("hint").textContent = HINTS[tool];
  $("brush-sizing").hidden = tool !== "brush";
  if (isDrawingTool()) $("scan").focus();
  else cursor = null;
  sizeCursor();
}

function sizeCursor() {
  $("scan").parentElement.style.setProperty("--pen", `${tool === "brush" ? 2 * radius() : 12}px`);
}

export const pen = {
  /** In pixels from the top left. It begins in the middle. */
  get place() {
    return cursor ?? [$("scan").clientWidth / 2, $("scan").clientHeight / 2];
  },

  get isDown() {
    return Boolean(trail);
  },

  moveTo([x, y], shown = true) {
    cursor = [clamp(x, 0, $("scan").clientWidth), clamp(y, 0, $("scan").clientHeight)];
    Object.assign($("cursor"), { hidden: !shown }).style.translate = `${cursor[0]}px ${cursor[1]}px`;
    if (!trail || trail.length === MOST_CORNERS || Math.hypot(x - trail.at(-1)[0], y - trail.at(-1)[1]) < SLIP) return;
    trail = tool === "section" ? [trail[0], cursor] : [...trail, cursor];
    if (isDrawingTool()) $("outline").firstElementChild.setAttribute("points", trail.join(" "));
  },

  down() {
    trail = [pen.place];
  },

  cancel() {
    trail = null;
    $("outline").firstElementChild.removeAttribute("points");
  },

  up(event) {
    const drawn = trail, stroke = (action, fields) => send("Labelling", action, { trail: drawn, sight: sight(), ...state.stroke, ...fields });
    pen.cancel();
    if (!drawn) return;
    // With Alt, a stroke that would label erases.
    const erasing = state.stroke.act && event.altKey && { act: "erase" };
    if (tool === "brush") stroke("brush", { radius: radius(), combine: combining(event, "add"), ...erasing });
    else if (drawn.length === 1) click(drawn[0], event, erasing);
    else if (tool === "lasso") stroke("lasso", { combine: combining(event), ...erasing });
    else if (tool === "section") {
      cutAlong(...drawn.map((end) => state.scene.placeAt(...end)));
      choose("lasso");
    }
  },
};

/** With Shift or Alt held, a click adds the point's object to the selection, or removes it. */
function click(place, event, erasing) {
  const shown = state.scene.pick(...place), combine = combining(event);
  if (shown < 0) return showEvidence(null);
  if (tool === "fill") send("Labelling", "object", { shown, combine, sight: sight(), ...state.stroke, ...erasing });
  else if (combine === "replace") send("Explaining", "explain", { shown, selects: tool === "orbit" });
  else send("Selecting", "object", { shown, combine, sight: sight() });
}
