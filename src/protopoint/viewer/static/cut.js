// Showing only a slab of the scan: between two heights, or along a line. What is cut away can't be selected.
import { $ } from "./dom.js";
import { state } from "./state.js";
import { asHeight, asLength } from "./units.js";
import { Vector3 } from "./vendor/three.min.js";

const sliders = () => [$("cut-first"), $("cut-second")];

export function startCut() {
  $("heights").onclick = () => ($("heights").ariaPressed === "true" ? uncut() : cutByHeight());
  $("uncut").onclick = uncut;
}

function uncut() {
  $("cut").hidden = true;
  $("heights").ariaPressed = false;
  state.scene.setSlab(null);
}

/** `slabOf` turns the sliders' values, from 0 to 1, into a slab and a text for each. */
function offer(names, values, slabOf) {
  function update() {
    const { texts, ...slab } = slabOf(...sliders().map((slider) => slider.valueAsNumber));
    sliders().forEach((slider, index) => (slider.ariaValueText = slider.nextElementSibling.value = texts[index]));
    state.scene.setSlab(slab);
  }
  sliders().forEach((slider, index) => {
    Object.assign(slider, { value: values[index], oninput: update }).previousElementSibling.textContent = names[index];
  });
  $("cut").hidden = false;
  update();
}

/** It begins below the top, which takes the ceiling off a room. */
function cutByHeight() {
  const { box: [[, , bottom], [, , top]], origin, spacing } = state.overview;
  const height = (share) => bottom - spacing + share * (top - bottom + 2 * spacing);
  $("heights").ariaPressed = true;
  offer(["From", "to"], [0, 0.75], (...shares) => {
    const heights = shares.map(height), texts = heights.map((value) => asHeight(value + origin[2]));
    return { normal: [0, 0, 1], low: Math.min(...heights), high: Math.max(...heights), texts };
  });
}

/** An upright slab through two places, which the camera then faces. */
export function cutAlong(from, to) {
  const { scene, overview } = state, length = Math.hypot(to.x - from.x, to.y - from.y);
  if (!length) return;
  const normal = new Vector3(to.y - from.y, from.x - to.x, 0).normalize(), middle = from.clone().lerp(to, 0.5);
  $("heights").ariaPressed = false;
  offer(["Move", "Width"], [0.5, 0.4], (place, width) => {
    const shift = (0.5 - place) * length, half = overview.spacing * 64 ** width, centre = normal.dot(middle) + shift;
    return { normal: normal.toArray(), low: centre - half, high: centre + half, texts: [asLength(-shift), asLength(2 * half)] };
  });
  scene.camera.face([from, to].flatMap((end) => overview.box.map((corner) => end.clone().setZ(corner[2]))), normal);
}
