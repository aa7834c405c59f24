// Loads the scan, and starts each part of the page.
import { getArray, getJson } from "./api.js";
import { startCut } from "./cut.js";
import { $ } from "./dom.js";
import { startEvidence } from "./evidence.js";
import { startHeader } from "./header.js";
import { startKeys } from "./keys.js";
import { startLabelling } from "./labelling.js";
import { startLegend } from "./legend.js";
import { startPlaces } from "./places.js";
import { Scene } from "./scene.js";
import { absorb, refresh, state } from "./state.js";
import { watchServer, work } from "./status.js";
import { startTools } from "./tools.js";

work("Loading the scan", async () => {
  const [overview, positions] = await Promise.all([getJson("overview"), getArray("positions", Float32Array)]);
  Object.assign(state, { overview, scene: new Scene($("scan"), positions, overview) });
  for (const start of [startHeader, startLegend, startPlaces, startLabelling, startEvidence, startCut, startTools, startKeys]) start();
  await absorb(overview);
  return overview.notes.join(" ");
});

// Another tab may be at work on the same scan.
watchServer((revision) => state.overview && revision !== state.overview.revision && work("Updating", refresh));
