// The right panel's top: the class to give, what a stroke does, and what to do with the selection.
import { Refusal } from "./api.js";
import { $, counted, element, sentence } from "./dom.js";
import { absorb, ask, entryOf, on, send, state, tell } from "./state.js";
import { work } from "./status.js";

const NO_CHOICE = -1, ACTS = ["edit", "teach", "erase"];
const modes = () => $("strokes").querySelectorAll("button");
// It outlasts a reload, and the undoing of the class itself.
const choice = { code: NO_CHOICE, act: null, ...JSON.parse(sessionStorage.getItem(location.pathname)) };

export const chosenClass = () => Number($("class").value);

export function startLabelling() {
  choice.act ??= state.overview.is_bare ? "teach" : "";
  for (const button of modes()) button.onclick = () => choose({ act: button.value });
  for (const name of ACTS) $(name).onclick = () => send("Labelling", "apply", { act: name, code: chosenClass() });
  $("deselect").onclick = () => send("Selecting", "deselect");
  $("class").onchange = () => choose({ code: chosenClass() });
  $("new-class").onclick = () => showForm($("adding").hidden);
  $("adding").oninput = () => object("");
  $("adding").addEventListener("keydown", ({ key }) => key === "Escape" && showForm(false));
  $("adding").onsubmit = (event) => {
    event.preventDefault();
    addClass(false);
  };
  $("insist").onclick = () => addClass(true);
  on("labels", showClasses);
  on("selection", showSelection);
}

export function chooseClass(index) {
  const entry = state.overview.legend[index];
  if (entry) choose({ code: entry.code });
}

function showClasses({ legend }) {
  const first = !$("class").length, prompt = element("option", { value: NO_CHOICE, hidden: true }, "Choose a class");
  $("class").replaceChildren(prompt, ...legend.map(({ code, name }) => element("option", { value: code }, `${name} (${code})`)));
  if (first && legend.length === 1) showForm(true);
  choose({});
}

function choose(changes) {
  const { code, act } = Object.assign(choice, changes), entry = entryOf(code);
  sessionStorage.setItem(location.pathname, JSON.stringify(choice));
  $("class").value = entry ? code : NO_CHOICE;
  $("chosen-colour").style.background = entry?.colour ?? "none";
  state.stroke = act ? { act, code: chosenClass() } : {};
  for (const button of modes()) button.ariaPressed = button.value === act;
  tell("choice");
}

/** A lasso may reach through the scan, so it helps to see what it caught. */
function showSelection({ selected, own, selected_codes: counts }) {
  const shares = counts.map(([code, points]) => [Math.round((100 * points) / selected), entryOf(code).name]);
  const largest = shares.filter(([share]) => share).sort(([one], [other]) => other - one);
  $("makeup").textContent = $("makeup").title = largest.map(([share, name]) => `${share}% ${name}`).join(", ");
  $("selected").textContent = selected ? `${counted(selected, "point")} selected` : "Nothing selected";
  $("selected").className = selected ? "" : "faint";
  $("deselect").hidden = !selected;
  for (const name of ACTS) $(name).disabled = !selected;
  $("find-similar").disabled = !selected && !own;
}

function showForm(open) {
  $("adding").hidden = !open;
  $("adding").reset();
  $("new-class").textContent = open ? "Cancel" : "New class";
  $("code").placeholder = state.overview.free_code;
  object("");
  $(open ? "name" : "scan").focus();
}

/** What was typed stays as it is. Insisting takes a button of its own, which no double click or held key reaches. */
function object(text, mayInsist = false) {
  Object.assign($("objection"), { hidden: !text, textContent: sentence(text) });
  $("insist").hidden = !mayInsist;
}

function addClass(insist) {
  const name = $("name").value, typed = $("code").value.trim();
  if (!/^\d{0,9}$/.test(typed)) return object("A code is a whole number, such as 64. Leave it empty for a free one.");
  const fields = { name, code: typed ? Number(typed) : null, insist };
  work("Adding the class", async () => {
    if ($("adding").hidden) return; // a double click, of which the first has done it
    try {
      const { doubt, added, ...answer } = await ask("add-class", fields);
      if (doubt) return object(doubt, true);
      const message = await absorb(answer);
      choose({ code: added });
      showForm(false);
      return message;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      object(error.message);
    }
  });
}
