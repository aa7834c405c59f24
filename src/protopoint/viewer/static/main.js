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
import { startSimilar } from "./similar.js";
import { absorb, ask, refresh, state } from "./state.js";
import { watchServer, work } from "./status.js";
import { startTools } from "./tools.js";
import { startCompass } from "./units.js";

const PARTS = [startHeader, startLegend, startPlaces, startLabelling, startSimilar, startEvidence, startCut, startTools, startCompass, startKeys];

work("Loading the scan", async () => {
  const [overview, positions] = await Promise.all([getJson("overview"), getArray("positions", Float32Array)]);
  Object.assign(state, { overview, scene: new Scene($("scan"), positions, overview) });
  for (const start of PARTS) start();
  await absorb(overview);
  if (overview.has_colour) state.scene.setOwnColours(await getArray("rgb", Uint8Array));
  if (overview.at) await absorb(await ask("go", { place: ($("place").value = overview.at.join(", ")) }));
  return overview.notes.join(" ");
});

// Another tab may be at work on the same scan.
watchServer((revision) => state.overview && revision !== state.overview.revision && work("Updating", refresh));
