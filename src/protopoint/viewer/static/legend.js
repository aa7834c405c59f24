// The left panel's colourings and classes.
import { $, clipped, count, element, refill, span, swatch } from "./dom.js";
import { colourBy, hide, on, send, sight, state } from "./state.js";
import { work } from "./status.js";
import { combining } from "./tools.js";

export function startLegend() {
  for (const button of $("colourings").children) button.onclick = () => work("Colouring", () => colourBy(button.value));
  $("show-all").onclick = () => showOnly(() => true);
  $("own-colours").value = state.overview.is_bare ? 0.5 : 0;
  $("own-colours").oninput = showOwnColours;
  on("colours", showColouring);
  on("labels", showClasses);
}

function showColouring({ colourings }) {
  const { ramp, ends, entries = [], note } = state.key;
  for (const button of $("colourings").children) {
    button.ariaPressed = button.value === state.colouring;
    button.disabled = !colourings.includes(button.value);
    button.title = button.disabled ? button.dataset.needs : "";
  }
  const parts = entries.map((entry) => element("div", { className: "line" }, ...entryParts(entry)));
  if (ramp) {
    parts.push(element("div", { className: "ramp", style: { background: `linear-gradient(90deg, ${ramp})` } }));
    parts.push(span("ends number", ...ends.map((end) => span("", end))));
  }
  if (note) parts.push(span("number", note));
  $("key").replaceChildren(...parts);
  showOwnColours();
}

function showOwnColours() {
  $("tinting").hidden = !state.overview.has_colour || state.colouring !== "class";
  state.scene.setOwnShare($("tinting").hidden ? 0 : $("own-colours").valueAsNumber);
}

const entryParts = (entry) => [swatch(entry.colour), clipped(entry.name), span("number", count(entry.count))];

function showClasses({ legend }) {
  const rows = legend.map((entry) => {
    const { code, name } = entry;
    const link = (text, onclick) => element("button", { className: "link", ariaLabel: `${text} ${name}`, onclick }, text);
    const toggle = ({ target }) => showOnly((other) => (other === code ? target.checked : !state.hidden.has(other)));
    const select = (event) => send("Selecting", "class", { of: code, sight: sight(), combine: combining(event) });
    const links = [link("only", () => showOnly((other) => other === code)), link("select", select)];
    if (entry.renames) links.push(link("rename", () => rename(entry)));
    const box = element("input", { type: "checkbox", checked: !state.hidden.has(code), onchange: toggle });
    return element("label", { className: "line" }, box, ...entryParts(entry), span("links", ...links));
  });
  refill($("legend"), rows);
  $("show-all").hidden = !state.hidden.size;
}

function showOnly(wanted) {
  hide(state.overview.legend.map(({ code }) => code).filter((code) => !wanted(code)));
  showClasses(state.overview);
}

function rename({ code, name: old }) {
  const name = prompt(`A new name for ${old}, code ${code}:`, old);
  if (name !== null && name !== old) send("Renaming", "rename", { code, name });
}
