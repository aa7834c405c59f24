// The left panel: the colouring's key, the classes, and the unknown objects.
import { $, clipped, count, counted, element, span, swatch } from "./dom.js";

export function showColouring(chosen, available, { ramp, ends, entries = [], note }) {
  for (const button of $("colourings").children) {
    button.ariaPressed = button.value === chosen;
    button.disabled = !available.includes(button.value);
    button.title = button.disabled ? button.dataset.needs : "";
  }
  const parts = entries.map((entry) => element("div", { className: "line" }, ...entryParts(entry)));
  if (ramp) {
    parts.push(element("div", { className: "ramp", style: { background: `linear-gradient(90deg, ${ramp})` } }));
    parts.push(span("ends number", ...ends.map((end) => span("", end))));
  }
  if (note) parts.push(span("number", note));
  $("key").replaceChildren(...parts);
}

const entryParts = (entry, ...extras) => [swatch(entry.colour), clipped(entry.name), ...extras, span("number", count(entry.count))];

/** `onChange` gets the new set of hidden kinds. */
export function showLegend(legend, hidden, onChange) {
  const boxes = legend.map((_, kind) => element("input", { type: "checkbox", checked: !hidden.has(kind), onchange: changed }));

  function changed() {
    $("show-all").hidden = boxes.every((box) => box.checked);
    onChange(new Set([...boxes.keys()].filter((kind) => !boxes[kind].checked)));
  }

  function showOnly(wanted) {
    boxes.forEach((box, kind) => (box.checked = wanted(kind)));
    changed();
  }

  const rows = legend.map((entry, kind) => {
    const only = element("button", { className: "link", onclick: () => showOnly((other) => other === kind) }, "only");
    return element("label", { className: "line" }, boxes[kind], ...entryParts(entry, only));
  });
  $("legend").replaceChildren(...rows);
  Object.assign($("show-all"), { hidden: !hidden.size, onclick: () => showOnly(() => true) });
}

export function showUnknownObjects({ count: total, listed }, onChoose) {
  const rows = listed.map((object, rank) => {
    const [low, high] = object.box, size = low.map((value, axis) => (high[axis] - value).toFixed(1)).join(" × ");
    const title = `Nearest class: ${object.nearest_class}`;
    return element(
      "button",
      { className: "line", value: object.id, title, onclick: (event) => onChoose(object, event) },
      span("rank", rank + 1),
      span("clipped", `${size} m`, element("small", {}, `${counted(object.points, "point")} · like ${object.nearest_class}`)),
      element("span", { className: "score", title: "Mean unknown score" }, object.unknown_score.toFixed(1)),
    );
  });
  const none = element("p", { className: "empty" }, "The model finds no unfamiliar object here.");
  $("unknown-objects").replaceChildren(...(total ? rows : [none]));
  $("unknown-count").textContent = total > listed.length ? `first ${listed.length} of ${count(total)}` : total || "";
}

export function markUnknownObject(id) {
  for (const row of $("unknown-objects").children) row.ariaCurrent = Number(row.value) === id;
}
