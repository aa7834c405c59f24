// One job at a time, with its progress and its outcome shown over the scan; and whether the server is still there.
import { Refusal, getJson, post } from "./api.js";
import { $, sentence } from "./dom.js";

const PATIENCE = 400; // ms: a quicker job shows no progress bar
const IDLE_BEATS = 4; // of that length, between pulses while there is no job
const SILENCE = 8000; // ms without an answer
const SAFE = "Every step that this page has shown is safe in the journal.";
const SILENT = `The viewer has stopped answering. ${SAFE} If the command has ended, each new run of it carries on at a new address, which it prints.`;
const RESTARTED = `The viewer has been restarted, and has a new address. Use the one that it printed, and close this tab. ${SAFE}`;
let queue = Promise.resolve(), waiting = 0, running = null, fading;

export function say(text, { error = false, busy = false, stoppable = false } = {}) {
  clearTimeout(fading);
  $("message").textContent = error ? sentence(text) : text;
  $("status").hidden = !text;
  $("status").classList.toggle("error", error);
  $("progress").hidden = !busy;
  $("stop").hidden = !stoppable;
  if (!busy) fading = setTimeout(() => ($("status").hidden = true), error ? 20000 : 8000);
}

/** Runs `job` after those before it. The text that it returns, if any, is shown. */
export function work(title, job) {
  waiting++;
  document.body.ariaBusy = true;
  queue = queue.then(async () => {
    running = { title, since: performance.now() };
    try {
      say((await job()) ?? "");
    } catch (error) {
      say(error.message, { error: true });
    } finally {
      running = null;
      document.body.ariaBusy = --waiting > 0;
    }
  });
}

/** For as long as the page is open. Between jobs, `onIdle` gets the server's revision. */
export async function watchServer(onIdle) {
  $("stop").onclick = () => post("stop");
  for (let beat = 0; ; beat++) {
    await new Promise((done) => setTimeout(done, PATIENCE));
    const job = running, last = queue;
    if (job ? performance.now() - job.since < PATIENCE : beat % IDLE_BEATS) continue;
    const pulse = await getJson("pulse", { signal: AbortSignal.timeout(SILENCE) }).catch((error) => {
      $("silence").textContent = error instanceof Refusal ? RESTARTED : SILENT;
    });
    $("silence").hidden = Boolean(pulse);
    if (pulse && job && job === running) showProgress(job.title, pulse);
    if (pulse && !job && !waiting && last === queue) onIdle(pulse.revision);
  }
}

function showProgress(title, { stage, share }) {
  say(stage || title, { busy: true, stoppable: Boolean(stage) });
  if (share) $("progress").value = share;
  else $("progress").removeAttribute("value");
}
