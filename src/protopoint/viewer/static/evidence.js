// The right panel's upper half: why a point got its label.
import { $, clipped, count, element, span, swatch } from "./dom.js";
import { patchCanvases } from "./patches.js";

/** `found` is null for no point. */
export function showEvidence(found, legend) {
  $("no-evidence").hidden = Boolean(found);
  $("evidence").hidden = !found;
  $("point").textContent = found ? `point ${count(found.point)}` : "";
  if (!found) return;

  const { colour, name } = legend[found.kind];
  $("decision").replaceChildren(element("div", { className: "line" }, swatch(colour), clipped(name)));
  const rows = Object.entries(facts(found, legend)).filter(([, value]) => value);
  $("facts").replaceChildren(...rows.flatMap(([term, value]) => [element("dt", {}, term), element("dd", {}, value)]));
  showPatches(found, legend);
  showMatches(found, legend);
}

function facts({ kind, matches, confidence, unknown_score: score, threshold, truth, position }, legend) {
  const unknown = kind !== matches[0].kind;
  const limit = threshold === null ? "" : `, ${unknown ? "above" : "within"} the limit of ${threshold.toFixed(2)}`;
  const trueClass = legend.slice(0, -1).find((entry) => entry.code === truth);
  return {
    "Nearest class": unknown && legend[matches[0].kind].name,
    Confidence: !unknown && `${confidence} of 100`,
    "Unknown score": score.toFixed(2) + limit,
    "In the file": truth !== null && (trueClass?.name ?? `code ${truth}`),
    Position: position.map((value) => Number(value.toPrecision(9)).toLocaleString("en", PLAIN_NUMBER)).join(", "),
  };
}

const PLAIN_NUMBER = { useGrouping: false, maximumFractionDigits: 2, maximumSignificantDigits: 5, roundingPriority: "morePrecision" };

function showPatches({ patches, patch_radius: radius, matches, note }, legend) {
  const figures = patchCanvases(patches, radius).map((canvas, index) => {
    const match = matches[index - 1];
    const role = match ? `${index === 1 ? "Winner" : "Runner-up"} · P${match.prototype}` : "";
    const name = element("b", { className: "clipped" }, match ? legend[match.kind].name : "This point");
    return element("figure", {}, canvas, element("figcaption", {}, span("faint", role), name));
  });
  $("patches").replaceChildren(...figures);
  $("patch-note").textContent = `${note} Grey points are of other classes. Drag to turn.`;
}

function showMatches({ matches, measure }, legend) {
  const values = matches.map((match) => match.similarity);
  const low = Math.min(...values, 0), high = Math.max(...values, measure === "cosine" ? 1 : low + 1e-6);
  const rows = matches.flatMap(({ kind, similarity }) => {
    const style = { width: `${(100 * (similarity - low)) / (high - low)}%`, background: legend[kind].colour };
    return [clipped(legend[kind].name), element("div", { className: "bar", style }), span("number", similarity.toFixed(3))];
  });
  $("measure").textContent = measure;
  $("matches").replaceChildren(...rows);
}
