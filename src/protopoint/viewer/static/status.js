// One job at a time, with its progress and its outcome shown over the scan.
import { getJson } from "./api.js";
import { $ } from "./dom.js";

const PATIENCE = 300; // ms: a quicker job shows no progress bar
let queue = Promise.resolve();
let waiting = 0;
let fading;

function show(text, { error = false, busy = false } = {}) {
  clearTimeout(fading);
  $("message").textContent = error ? `Error: ${text}` : text;
  $("status").hidden = !text;
  $("status").classList.toggle("error", error);
  $("progress").hidden = !busy;
  if (!busy && !error) fading = setTimeout(() => ($("status").hidden = true), 12000);
}

async function perform(title, job) {
  let running = true;
  const watch = setInterval(async () => {
    const { stage, share } = await getJson("progress").catch(() => ({}));
    if (!running) return;
    show(stage || title, { busy: true });
    if (share) $("progress").value = share;
    else $("progress").removeAttribute("value");
  }, PATIENCE);
  try {
    show((await job()) ?? "");
  } catch (error) {
    show(error.message, { error: true });
  } finally {
    running = false;
    clearInterval(watch);
    document.body.ariaBusy = --waiting > 0;
  }
}

/** Runs `job` after those before it. The text that it returns, if any, is shown. */
export function work(title, job) {
  waiting++;
  document.body.ariaBusy = true;
  queue = queue.then(() => perform(title, job));
}

export const isBusy = () => waiting > 0;
