// The right panel's top: the class to give, what a stroke does, and what to do with the selection.
import { Refusal } from "./api.js";
import { $, counted, element, sentence } from "./dom.js";
import { absorb, ask, entryOf, on, send, state } from "./state.js";
import { work } from "./status.js";

let act = "", doubted = null;
const chosen = () => Number($("class").value);
const modes = () => $("strokes").querySelectorAll("button");

export function startLabelling() {
  for (const button of modes()) button.onclick = () => showChoice((act = button.value));
  for (const name of ["edit", "teach", "erase"]) $(name).onclick = () => send("Labelling", "apply", { act: name, code: chosen() });
  $("deselect").onclick = () => send("Selecting", "deselect");
  $("class").onchange = showChoice;
  $("new-class").onclick = () => showForm($("adding").hidden);
  $("adding").oninput = () => object("");
  $("adding").addEventListener("keydown", ({ key }) => key === "Escape" && showForm(false));
  $("adding").onsubmit = (event) => {
    event.preventDefault();
    addClass($("name").value, $("code").value.trim());
  };
  on("labels", showClasses);
  on("selection", showSelection);
}

export function chooseClass(index) {
  if (index < $("class").length) showChoice(($("class").selectedIndex = index));
}

function showClasses({ legend }) {
  const before = $("class").value, first = !$("class").length;
  $("class").replaceChildren(...legend.map(({ code, name }) => element("option", { value: code }, `${name} (${code})`)));
  if (!first && entryOf(Number(before))) $("class").value = before;
  if (first && legend.length === 1) showForm(true);
  showChoice();
}

function showChoice() {
  state.stroke = act ? { act, code: chosen() } : {};
  $("chosen-colour").style.background = entryOf(chosen()).colour;
  for (const button of modes()) button.ariaPressed = button.value === act;
}

/** A lasso may reach through the scan, so it helps to see what it caught. */
function showSelection({ selected, selected_codes: counts }) {
  const shares = counts.map(([code, points]) => [Math.round((100 * points) / selected), entryOf(code).name]);
  const largest = shares.filter(([share]) => share).sort(([one], [other]) => other - one);
  $("makeup").textContent = $("makeup").title = largest.map(([share, name]) => `${share}% ${name}`).join(", ");
  $("selected").textContent = selected ? `${counted(selected, "point")} selected` : "Nothing selected";
  $("selected").className = selected ? "" : "faint";
  $("deselect").hidden = !selected;
  for (const button of $("acts").children) button.disabled = !selected;
}

function showForm(open) {
  $("adding").hidden = !open;
  $("adding").reset();
  $("new-class").textContent = open ? "Cancel" : "New class";
  $("code").placeholder = state.overview.free_code;
  object("");
  $(open ? "name" : "scan").focus();
}

/** What was typed stays as it is. After a `doubt`, adding the same again insists. */
function object(text, doubt = null) {
  doubted = doubt;
  Object.assign($("objection"), { hidden: !text, textContent: sentence(text) });
  $("add").textContent = doubt ? "Use it" : "Add";
}

function addClass(name, typed) {
  if (!/^\d{0,9}$/.test(typed)) return object("A code is a whole number, such as 64. Leave it empty for a free one.");
  const fields = { name, code: typed ? Number(typed) : null, insist: doubted === typed };
  work("Adding the class", async () => {
    if ($("adding").hidden) return; // a double click, of which the first has done it
    try {
      const { doubt, added, ...answer } = await ask("add-class", fields);
      if (doubt) return object(doubt, typed);
      const message = await absorb(answer);
      showChoice(($("class").value = added));
      showForm(false);
      return message;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      object(error.message);
    }
  });
}
