// Find similar: the selection's look-alikes, to accept or reject.
import { $, count, counted, element, refill } from "./dom.js";
import { chosenClass } from "./labelling.js";
import { nothing, pictureOf, placeRow, rowsOf, step, twoLines, visitedIn } from "./places.js";
import { absorb, ask, entryOf, on, send, state } from "./state.js";
import { work } from "./status.js";
import { sizeOf } from "./units.js";

export function startSimilar() {
  $("find-similar").onclick = () => send("Comparing", "similar");
  $("end-search").onclick = () => send("Closing", "end-search");
  $("accept-all").onclick = ({ detail }) => detail < 2 && judge("accept-all");
  $("accept-next").onclick = () => judgeInTurn("accept");
  $("reject-next").onclick = () => judgeInTurn("reject");
  on("labels", show);
  on("choice", showButton);
}

const judge = (verdict, segment) => send("Labelling", "judge", { verdict, segment, code: chosenClass() });

/** For the keys: the first press flies to the best one, and each further press judges one and flies to the next. */
function judgeInTurn(verdict) {
  work("Labelling", async () => {
    const row = visitedIn("look-alikes");
    const message = row && (await absorb(await ask("judge", { verdict, segment: Number(row.value), code: chosenClass() })));
    if (rowsOf("look-alikes").length) step("look-alikes", 1);
    return message;
  });
}

function rowOf(found) {
  const { segment, code, points, size } = found;
  // The next row moves up under the pointer, so the second click of a double one would judge it unseen.
  const button = (verdict, sign, title) =>
    element("button", { className: verdict, title, ariaLabel: title, onclick: ({ detail }) => detail < 2 && judge(verdict, segment) }, sign);
  const words = twoLines(`${entryOf(code).name}, ${counted(points, "point")}`, sizeOf(size));
  const place = placeRow("segment", segment, segment, pictureOf("look-alikes", found), words);
  return element("div", { className: "line" }, place, button("accept", "✓", "Accept (Y)"), button("reject", "✕", "Reject (D)"));
}

function show({ search }) {
  $("search").hidden = !search;
  if (!search) return;
  const rows = search.count ? search.alike.map(rowOf) : nothing("Nothing else is much like it.");
  if (search.count > search.alike.length) rows.push(element("p", { className: "number" }, `and ${count(search.count - search.alike.length)} more`));
  if (search.less_alike.length) rows.push(element("h3", {}, "Less alike"), ...search.less_alike.map(rowOf));
  refill($("look-alikes"), rows);
  showButton();
}

function showButton() {
  const total = state.overview.search?.count ?? 0, entry = entryOf(chosenClass());
  $("accept-all").textContent = entry ? `Accept all ${count(total)} as ${entry.name}` : "Choose a class to give them";
  $("accept-all").disabled = !(total && entry);
}
