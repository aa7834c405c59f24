// The keyboard. A control's key is in its `aria-keyshortcuts`; the scan's own keys are here.
import { $, ARROWS, element } from "./dom.js";
import { chooseClass } from "./labelling.js";
import { state } from "./state.js";
import { isDrawingTool, pen } from "./tools.js";

const ZOOMS = { "+": 0.8, "=": 0.8, "-": 1.25 };
const BRUSH_STEPS = { "[": -1, "]": 1 };
const controls = () => [...document.querySelectorAll("[aria-keyshortcuts]")];
const keysOf = (control) => control.ariaKeyShortcuts.split(" ");

export function startKeys() {
  for (const control of controls()) {
    const key = keysOf(control)[0].replace("Control", "Ctrl");
    $("keys").lastElementChild.append(element("div", {}, element("dt", {}, key), element("dd", {}, control.dataset.does)));
    control.title = `${control.title || control.dataset.does} (${key})`;
  }
  $("help").onclick = () => $("keys").showModal();
  document.onkeydown = (event) => {
    if ($("keys").open || event.target.matches("#adding *")) return;
    if (event.target.matches("input:not([type])")) return void (event.key === "Escape" && $("scan").focus());
    const onScan = event.target === $("scan") || event.target === document.body;
    if ((onScan && steer(event)) || press(event)) event.preventDefault();
  };
}

/** Keys that would otherwise work the control that has the focus. */
function steer(event) {
  const arrow = ARROWS[event.key], { camera } = state.scene;
  if (arrow && isDrawingTool()) pen.moveTo(pen.place.map((value, axis) => value + arrow[axis] * (event.shiftKey ? 4 : 16)));
  else if (arrow) event.shiftKey ? camera.move(...arrow) : camera.turn(...arrow);
  else if (event.key === " " && isDrawingTool()) event.repeat || (pen.isDown ? pen.up(event) : pen.down());
  else if (event.key === "Escape" && pen.isDown) pen.cancel();
  else if (event.key === "Enter") {
    if (!pen.isDown) pen.down();
    pen.up(event);
  } else return false;
  if (event.key !== "Escape") pen.moveTo(pen.place);
  return true;
}

function press(event) {
  const { key } = event, command = event.ctrlKey || event.metaKey, letter = /^[a-z]$/i.test(key);
  const name = `${command ? "Control+" : ""}${letter && event.shiftKey ? "Shift+" : ""}${letter ? key.toUpperCase() : key}`;
  const control = controls().find((one) => keysOf(one).includes(name));
  if (name === "Escape" && !$("stop").hidden) $("stop").click();
  else if (name in ZOOMS) state.scene.zoom(...pen.place, ZOOMS[name]);
  else if (name in BRUSH_STEPS) {
    $("brush-size").stepUp(BRUSH_STEPS[name]);
    $("brush-size").oninput();
  } else if (/^[1-9]$/.test(name)) chooseClass(name - 1);
  else if (!control || event.altKey) return false;
  else if (!event.repeat && control.checkVisibility()) control.click();
  return true;
}
