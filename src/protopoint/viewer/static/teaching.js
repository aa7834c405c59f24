// The teaching form, and the header's account of the scan and its lessons.
import { $, count, counted, element } from "./dom.js";

export function showHeader({ name, points, shown, lessons, saved }) {
  document.title = `${name} · protopoint`;
  $("file").textContent = name;
  $("size").textContent = counted(points, "point") + (shown < points ? `, ${count(shown)} drawn` : "");
  $("lessons").textContent = lessons.length ? `Taught ${lessons.join(", ")}${saved ? "" : " · not saved"}` : "";
  $("undo").disabled = $("save-model").disabled = !lessons.length;
  $("save-model").classList.toggle("primary", !saved);
}

/** `onTeach` gets the class's name, and its code if the class is new. */
export function showTeaching({ selected, selected_kinds: kinds, code, legend }, onTeach) {
  const classes = legend.slice(0, -1), typed = () => $("name").value.trim();
  // "Building" means the model's "building", not a second class.
  const existing = () =>
    classes.find(({ name }) => name === typed()) ?? classes.find(({ name }) => name.toLowerCase() === typed().toLowerCase());

  $("selected").textContent = selected ? `${counted(selected, "point")} selected` : "Nothing selected";
  $("selected").className = selected ? "" : "faint";
  $("makeup").textContent = makeup(kinds, selected, legend);
  $("deselect").hidden = !selected;
  $("names").replaceChildren(...classes.map(({ name }) => element("option", { value: name })));
  for (const control of $("teach").elements) control.disabled = !selected;

  function offerCode() {
    $("code").value = existing()?.code ?? code ?? "";
    $("code").disabled = !selected || Boolean(existing());
  }

  offerCode();
  $("name").oninput = () => (existing() || $("code").disabled) && offerCode();
  $("teach").onsubmit = (event) => {
    event.preventDefault();
    onTeach(existing()?.name ?? typed(), existing() ? null : $("code").valueAsNumber);
  };
}

/** A lasso reaches through the scan, so it helps to see what it caught. */
function makeup(kinds, selected, legend) {
  const shares = kinds.map((points, kind) => [Math.round((100 * points) / selected), legend[kind].name]);
  const largest = shares.filter(([share]) => share).sort(([one], [other]) => other - one);
  return largest.map(([share, name]) => `${share}% ${name}`).join(", ");
}

/** Offers the explained point's object, if it has one, for selecting. */
export function offerObject(id, onSelect) {
  Object.assign($("select-object"), { hidden: !id, onclick: onSelect });
}
