// Joins the server, the scan and the panels.
import { getArray, getColouring, getJson, post } from "./api.js";
import { $, counted } from "./dom.js";
import { showEvidence } from "./evidence.js";
import { markUnknownObject, showColouring, showLegend, showUnknownObjects } from "./legend.js";
import { combining, watchPointer } from "./pointer.js";
import { Scene } from "./scene.js";
import { isBusy, work } from "./status.js";
import { offerObject, showHeader, showTeaching } from "./teaching.js";

let overview, scene, kinds, chooseTool;
let colouring = "class", hidden = new Set(), selection = null;

const ask = (name, fields) => post(name, { revision: overview.revision, ...fields });

async function colourBy(name) {
  const { colours, key } = await getColouring(name);
  colouring = name;
  scene.setColours(colours);
  showColouring(name, overview.colourings, key);
}

async function showSelection(summary) {
  Object.assign(overview, summary);
  selection = overview.selected ? await getArray("selection", Uint8Array) : null;
  scene.setStates(kinds, hidden, selection);
  showTeaching(overview, teach);
}

/** Shows a new model's labels. */
async function showLabels(latest) {
  overview = latest;
  hidden = new Set();
  kinds = await getArray("kinds", Uint16Array);
  await Promise.all([colourBy(colouring), showSelection()]);
  showHeader(overview);
  showLegend(overview.legend, hidden, (chosen) => scene.setStates(kinds, (hidden = chosen), selection));
  showUnknownObjects(overview.unknown_objects, visit);
  showPoint(null);
}

function showPoint(found) {
  showEvidence(found, overview.legend);
  scene.mark(found?.place);
  markUnknownObject(found?.object);
  offerObject(found?.object, (event) => work("Selecting", () => selectObject(found.object, combining(event))));
}

async function selectObject(object, combine) {
  await showSelection(await ask("select-object", { object, combine }));
}

/** With Shift or Alt held, a click also adds the point's object to the selection, or removes it. */
function explain(action, fields, combine) {
  if (relabelling) return;
  work("Explaining", async () => {
    const found = await ask(action, fields);
    showPoint(found);
    if (combine !== "replace" && found.object) await selectObject(found.object, combine);
  });
}

function visit(object, event) {
  scene.flyTo(object.box);
  explain("explain-object", { object: object.id }, combining(event));
}

// While this is set, the object ids and classes on the page are about to go out of date.
let relabelling = false;

function relabel(action, fields, outcome) {
  if (relabelling) return;
  relabelling = $("right").inert = true;
  work("Relabelling", async () => {
    try {
      await showLabels(await ask(action, fields));
      return outcome();
    } finally {
      relabelling = $("right").inert = false;
    }
  });
}

function teach(name, code) {
  relabel("teach", { name, code }, () => {
    $("name").value = "";
    chooseTool("orbit");
    return `Taught ${name}: it now has ${counted(overview.legend.find((entry) => entry.name === name).count, "point")}.`;
  });
}

function undo() {
  const lesson = overview.lessons.at(-1);
  if (lesson) relabel("undo", {}, () => `Undid the lesson on ${lesson}.`);
}

function lasso(fields) {
  if (relabelling) return;
  work("Selecting", async () => showSelection(await ask("lasso", { ...fields, hidden: [...hidden] })));
}

const deselect = () => work("Selecting", async () => showSelection(await ask("deselect")));

function save(what) {
  work("Saving", async () => {
    const { message, saved } = await ask("save", { what });
    showHeader(Object.assign(overview, { saved }));
    return message;
  });
}

function onKey(event) {
  if (event.target.closest("#teach input")) return;
  const key = (event.ctrlKey || event.metaKey ? "ctrl-" : "") + event.key.toLowerCase();
  if (key === "l") chooseTool($("lasso").ariaPressed === "true" ? "orbit" : "lasso");
  if (key === "escape" && overview.selected) deselect();
  if (key === "ctrl-z" && !event.shiftKey && !isBusy()) undo();
}

work("Loading the scan", async () => {
  const [first, positions] = await Promise.all([getJson("overview"), getArray("positions", Float32Array)]);
  scene = new Scene($("scan"), positions, first);
  chooseTool = watchPointer(scene, {
    onPick: (shown, combine) => (shown < 0 ? showPoint(null) : explain("explain-point", { shown }, combine)),
    onLasso: lasso,
  });
  await showLabels(first);

  for (const button of $("colourings").children) button.onclick = () => work("Colouring", () => colourBy(button.value));
  $("whole").onclick = () => scene.showWhole(false);
  $("top").onclick = () => scene.showWhole(true);
  $("point-size").oninput = (event) => scene.setPointScale(2 ** event.target.valueAsNumber);
  $("deselect").onclick = deselect;
  $("undo").onclick = undo;
  $("save-model").onclick = () => save("model");
  $("save-cloud").onclick = () => save("cloud");
  document.onkeydown = onKey;
});
