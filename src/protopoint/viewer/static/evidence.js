// Why a point has its label.
import { $, clipped, count, element, span, swatch } from "./dom.js";
import { patchCanvases } from "./patches.js";
import { entryOf, on, send, sight, state } from "./state.js";
import { combining } from "./tools.js";

const PLAIN_NUMBER = { useGrouping: false, maximumSignificantDigits: 5, roundingPriority: "morePrecision" };

export function startEvidence() {
  const select = (action, fields) => (event) => send("Selecting", action, { ...fields(state.evidence), sight: sight(), combine: combining(event) });
  $("select-object").onclick = select("object", ({ shown }) => ({ shown }));
  $("select-class").onclick = select("class", ({ code }) => ({ of: code }));
  on("evidence", () => show(state.evidence));
}

function show(found) {
  $("no-evidence").hidden = Boolean(found);
  $("evidence").hidden = !found;
  $("point").textContent = found ? `point ${count(found.point)}` : "";
  if (!found) return;

  const { colour, name } = entryOf(found.code);
  $("decision").replaceChildren(swatch(colour), clipped(name));
  const rows = Object.entries(facts(found)).filter(([, value]) => value);
  $("facts").replaceChildren(...rows.flatMap(([term, value]) => [element("dt", {}, term), element("dd", {}, value)]));
  $("select-object").hidden = found.shown === null;
  $("patches").hidden = $("model-evidence").hidden = !found.model;
  if (!found.model) return;
  showPatches(found.model);
  showMatches(found.model);
}

function facts({ author, object, truth, position, decimals, model }) {
  return {
    Label: author,
    Object: object,
    ...(model && modelFacts(model)),
    "In the file": truth,
    Position: position.map((value) => Number(value.toPrecision(11)).toLocaleString("en", { ...PLAIN_NUMBER, maximumFractionDigits: decimals })).join(", "),
  };
}

function modelFacts({ matches, unknown, confidence, unknown_score: score, threshold }) {
  const nearest = entryOf(matches[0].code).name;
  const limit = threshold === null ? "" : `; the limit is ${threshold.toFixed(2)}`;
  return {
    "The model": unknown ? `unknown, nearest to ${nearest}` : `${nearest}, ${confidence}% sure`,
    "Unknown score": score.toFixed(2) + limit,
  };
}

function showPatches({ patches, patch_radius: radius, matches, note }) {
  const figures = patchCanvases(patches, radius).map((canvas, index) => {
    const match = matches[index - 1];
    const role = ["Around", "Winner", "Runner-up"][index], title = match ? `Prototype ${match.prototype}` : "";
    const name = element("b", { className: "clipped" }, match ? entryOf(match.code).name : "this point");
    return element("figure", { title }, canvas, element("figcaption", {}, span("faint", role), name));
  });
  $("patches").replaceChildren(...figures);
  $("patch-note").textContent = `${note} Grey points are of other classes. Drag to turn.`;
}

function showMatches({ matches, measure }) {
  const values = matches.map((match) => match.similarity);
  const low = Math.min(...values, 0), high = Math.max(...values, measure === "cosine" ? 1 : low + 1e-6);
  const rows = matches.flatMap(({ code, similarity }) => {
    const { name, colour } = entryOf(code), style = { width: `${(100 * (similarity - low)) / (high - low)}%`, background: colour };
    return [clipped(name), element("div", { className: "bar", style }), span("number", similarity.toFixed(3))];
  });
  $("measure").textContent = measure;
  $("matches").replaceChildren(...rows);
}
