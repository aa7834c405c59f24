// The account of the scan and of the work on it; undoing, learning and saving.
import { $, count, counted } from "./dom.js";
import { on, send } from "./state.js";

export function startHeader() {
  // A double click is one wish. A key press counts as click 0.
  const once = (job) => (event) => event.detail !== 2 && job();
  $("undo").onclick = once(() => send("Undoing", "undo"));
  $("redo").onclick = once(() => send("Redoing", "redo"));
  $("learn").onclick = once(() => send("Learning", "learn", { minutes: Number($("minutes").value) }));
  $("save-model").onclick = once(() => send("Saving the model", "save", { what: "model" }));
  $("save-cloud").onclick = once(() => send("Saving the cloud", "save", { what: "cloud" }));
  on("selection", show);
}

function show({ name, points, placed, shown, own, saved, undo, redo }) {
  document.title = `${name} · protopoint`;
  $("file").textContent = name;
  const notes = [placed < points && `${count(points - placed)} more withheld or without a position`, shown < placed && `${count(shown)} drawn`];
  $("size").textContent = $("size").title = [counted(placed, "point"), ...notes.filter(Boolean)].join(", ");
  $("work").textContent = own ? `${count(own)} labelled by you${saved ? "" : " · in the journal"}` : "";
  $("save-cloud").classList.toggle("primary", !saved);
  Object.assign($("undo"), { disabled: !undo, title: undo ? `Undo: ${undo}` : "" });
  Object.assign($("redo"), { disabled: !redo, title: redo ? `Redo: ${redo}` : "" });
}
