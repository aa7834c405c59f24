// What the page knows, and the one way to change it: ask the server, then tell the panels.
import { getArray, getColouring, getJson, post } from "./api.js";
import { work } from "./status.js";

export const state = {
  overview: null,
  scene: null,
  colouring: "class",
  key: {}, // of the colouring
  hidden: new Set(), // codes
  evidence: null,
  stroke: {}, // what a stroke does: nothing here selects, and { act, code } labels
};

const listeners = { labels: [], colours: [], selection: [], evidence: [], choice: [] };
export const on = (change, listener) => listeners[change].push(listener);
export const tell = (change) => listeners[change].forEach((listener) => listener(state.overview));

export const entryOf = (code) => state.overview.legend.find((entry) => entry.code === code);
export const ask = (action, fields) => post(action, { revision: state.overview.revision, ...fields });

/** Asks, in its turn, and shows the answer. */
export const send = (title, action, fields) => work(title, async () => absorb(await ask(action, fields)));

/** For an action that takes points, which depend on what is shown. */
export const sight = () => ({ ...state.scene.sight(), hidden: [...state.hidden] });

/** An answer holds only what has changed. Gives its message. */
export async function absorb({ message, evidence, fly_to: box, ...news }) {
  const { scene } = state, before = state.overview.selected, overview = Object.assign(state.overview, news);
  const [codes, selection] = await Promise.all([
    news.legend && getArray("codes", Uint16Array),
    news.selected && getArray("selection", Uint8Array),
    news.legend && colourBy(overview.colourings.includes(state.colouring) ? state.colouring : "class"),
  ]);
  if (codes) {
    state.hidden = new Set([...state.hidden].filter(entryOf));
    scene.setStates({ codes, hidden: state.hidden, selection: selection || null });
    tell("labels");
  } else if ("selected" in news) scene.setStates({ selection: selection || null });
  // What is flown to shows through a roof or a table, for as long as it is the selection.
  if (box || overview.selected !== before) scene.lift(Boolean(box));
  if (box) scene.camera.flyTo(box);
  tell("selection");
  if (codes || evidence) showEvidence(evidence);
  return message;
}

export const refresh = async () => absorb(await getJson("overview"));

export async function colourBy(name) {
  const { colours, key } = await getColouring(name);
  Object.assign(state, { colouring: name, key });
  state.scene.setColours(colours);
  tell("colours");
}

export function hide(codes) {
  state.hidden = new Set(codes);
  state.scene.setStates({ hidden: state.hidden });
}

export function showEvidence(found) {
  state.evidence = found;
  state.scene.mark(found?.place);
  tell("evidence");
}
