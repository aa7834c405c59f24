// Places worth a look: unknown objects, and where a label would teach most. Going to one selects it.
import { uncut } from "./cut.js";
import { $, count, counted, element, refill, span, swatch } from "./dom.js";
import { showOnly } from "./legend.js";
import { entryOf, on, send, state } from "./state.js";
import { combining } from "./tools.js";

export function startPlaces() {
  on("labels", showUnknownObjects);
  on("labels", showSuggestions);
  on("selection", ({ selected }) => selected || markVisited(null));
  $("next").onclick = () => {
    const rows = [...$("suggestions").querySelectorAll("button")];
    rows[(rows.findIndex((row) => row.ariaCurrent === "true") + 1) % rows.length].click();
  };
}

function markVisited(visited) {
  for (const row of document.querySelectorAll(".places button")) row.ariaCurrent = row === visited;
}

function placeRow({ what, number, box, code }, ...parts) {
  function visit(event) {
    if (state.hidden.has(code)) showOnly((other) => other === code || !state.hidden.has(other));
    uncut();
    state.scene.camera.flyTo(box);
    markVisited(event.currentTarget);
    send("Going there", "visit", { what, number, combine: combining(event) });
  }
  return element("button", { className: "line", value: number, onclick: visit }, ...parts);
}

const sizeOf = ([low, high]) => `${low.map((value, axis) => (high[axis] - value).toFixed(1)).join(" × ")} m`;
const nothing = (text) => [element("p", { className: "empty" }, text)];

function showUnknownObjects({ has_model: hasModel, legend, unknown_objects: { count: total, points, listed } }) {
  const { code, count: unknown } = legend.at(-1);
  const rows = listed.map(({ id, low, high, like, score, points }, rank) =>
    placeRow(
      { what: "object", number: id, box: [low, high], code },
      span("rank", rank + 1),
      span("clipped", sizeOf([low, high]), element("small", {}, `${counted(points, "point")} · like ${entryOf(like).name}`)),
      element("span", { className: "score", title: "Mean unknown score" }, score.toFixed(1)),
    ),
  );
  const rest = `They hold ${count(points)} of the ${count(unknown)} unknown points. The rest are scattered.`;
  if (total && points < unknown) rows.unshift(element("p", { className: "number" }, rest));
  refill($("unknown-objects"), total ? rows : nothing("The model finds no unfamiliar object here."));
  $("unknown-count").textContent = total > listed.length ? `first ${listed.length} of ${count(total)}` : total || "";
  $("unknowns").hidden = !hasModel;
}

function showSuggestions({ suggestions }) {
  const rows = suggestions.map(({ points, code, box }, number) => {
    const { colour, name } = entryOf(code);
    const parts = [swatch(colour), span("clipped", `${name}?`), span("number", counted(points, "point"))];
    return Object.assign(placeRow({ what: "suggestion", number, box, code }, ...parts), { title: sizeOf(box) });
  });
  refill($("suggestions"), rows.length ? rows : nothing("Nothing here is in much doubt."));
  $("next").hidden = !rows.length;
}
