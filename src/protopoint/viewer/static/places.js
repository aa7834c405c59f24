// Places worth a look: kinds of object, unknown objects, doubtful places, and coordinates. Going to one selects it.
import { $, count, counted, element, refill, span, swatch } from "./dom.js";
import { entryOf, on, send } from "./state.js";
import { combining } from "./tools.js";
import { sizeOf } from "./units.js";

const tabs = () => [...$("tabs").children];
const pictures = new Map();
let visited = {}; // the list, the row's key and the row's place in the list

export function startPlaces() {
  for (const tab of tabs()) tab.onclick = () => openTab(tab.value);
  on("labels", showLists);
  on("selection", markVisited);
  $("next").onclick = () => step("suggestions", 1);
  $("next-unknown").onclick = () => step("unknown-objects", 1);
  $("last-unknown").onclick = () => step("unknown-objects", -1);
  $("go").onclick = () => $("place").select();
  $("going").onsubmit = (event) => {
    event.preventDefault();
    const place = $("place").value.trim(), id = place.match(/^#?(\d{1,9})$/)?.[1];
    visited = {};
    send("Going there", ...(id ? ["visit", { what: "object", number: Number(id) }] : ["go", { place }]));
    $("scan").focus();
  };
}

function openTab(name) {
  for (const tab of tabs()) {
    tab.ariaPressed = tab.value === name;
    $(tab.value).hidden = tab.value !== name;
  }
}

export const rowsOf = (list) => [...$(list).querySelectorAll(".place")];
export const visitedIn = (list) => rowsOf(list).find((row) => row.ariaCurrent === "true");

/** If the last row that was visited has left the list, the one that took its place is next. */
export function step(list, way) {
  if (tabs().some((tab) => tab.value === list)) openTab(list);
  const rows = rowsOf(list), at = visited.list === list ? rows.findIndex((row) => row.value === visited.key) : -1;
  const from = visited.list === list ? visited.index : 0;
  const row = rows.at((at >= 0 ? at + way : from + Math.min(way, 0)) % rows.length);
  row?.scrollIntoView({ block: "nearest" });
  row?.click();
}

function markVisited({ selected }) {
  for (const row of document.querySelectorAll(".place")) {
    row.ariaCurrent = Boolean(selected) && row.closest(".places").id === visited.list && row.value === visited.key;
  }
}

export function placeRow(what, number, key, ...parts) {
  function visit(event) {
    const row = event.currentTarget, list = row.closest(".places").id;
    visited = { list, key: row.value, index: rowsOf(list).indexOf(row) };
    send("Going there", "visit", { what, number, combine: combining(event) });
  }
  return element("button", { className: "place line", value: key, onclick: visit }, ...parts);
}

/** It is kept, so that a list can be redrawn without fetching its pictures again. */
export function pictureOf(list, { segment, points, size }) {
  const key = [list, segment, points, size].join();
  // Learn numbers the segments afresh, and for an address that it has seen, a browser would show the old picture.
  const src = `api/picture/${segment}?${key}`;
  if (!pictures.has(key)) pictures.set(key, element("img", { loading: "lazy", alt: "", src }));
  return pictures.get(key);
}

export const twoLines = (first, second) => span("clipped", first, element("small", {}, second));
export const nothing = (text) => [element("p", { className: "empty" }, text)];

function showLists(overview) {
  showKinds(overview);
  showUnknownObjects(overview);
  showSuggestions(overview);
  const totals = [overview.kinds.count, overview.unknown_objects.count, overview.suggestions.length];
  tabs().forEach((tab, index) => (tab.lastElementChild.textContent = count(totals[index])));
  if (!tabs().some((tab) => tab.ariaPressed === "true")) openTab(tabs().at(totals.findIndex(Boolean)).value);
}

const firstOf = (listed, total) => (total > listed.length ? [element("p", { className: "number" }, `These are the first ${listed.length}.`)] : []);

function showKinds({ kinds: { count: total, listed }, legend }) {
  $("class-names").replaceChildren(...legend.slice(0, -1).map(({ name }) => element("option", { value: name })));
  const rows = listed.map((kind) => {
    const { segment, objects, code, size } = kind;
    const row = placeRow("kind", segment, segment, pictureOf("kinds", kind), twoLines(`${count(objects)} × ${entryOf(code).name}`, sizeOf(size)));
    const name = element("input", { placeholder: "Name them", ariaLabel: "A name for this kind", maxLength: 100, autocomplete: "off" });
    name.setAttribute("list", "class-names");
    function onsubmit(event) {
      event.preventDefault();
      if (!name.value.trim()) return;
      send("Labelling", "name-kind", { segment, name: name.value });
      name.value = "";
    }
    return element("form", { className: "kind", onsubmit }, row, name);
  });
  refill($("kinds"), total ? [...rows, ...firstOf(listed, total)] : nothing("There is no object without a name here."));
}

function showUnknownObjects({ has_model: hasModel, legend, unknown_objects: { count: total, points, listed } }) {
  const unknown = legend.at(-1).count;
  const rows = listed.map(({ id, size, like, score, points }) => {
    const words = twoLines(`Object ${id} · ${counted(points, "point")}`, `${sizeOf(size)} · like ${entryOf(like).name}`);
    return placeRow("object", id, id, words, element("span", { className: "score", title: "Mean unknown score" }, score.toFixed(1)));
  });
  const rest = `They hold ${count(points)} of the ${count(unknown)} unknown points. The rest are scattered.`;
  if (points < unknown) rows.push(element("p", { className: "number" }, rest));
  const none = hasModel ? "The model finds no unfamiliar object here." : "These labels are not a model's, so nothing is unknown.";
  refill($("unknown-objects"), total ? [...rows, ...firstOf(listed, total)] : nothing(none));
}

function showSuggestions({ suggestions }) {
  const rows = suggestions.map(({ points, code, size }, number) => {
    const { colour, name } = entryOf(code);
    const parts = [swatch(colour), span("clipped", `${name}?`), span("number", counted(points, "point"))];
    return Object.assign(placeRow("suggestion", number, [points, size].join(), ...parts), { title: sizeOf(size) });
  });
  refill($("suggestions"), rows.length ? rows : nothing("Nothing here is in much doubt."));
}
