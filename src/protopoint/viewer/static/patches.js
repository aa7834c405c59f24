// The patches around a point and its exemplars, at one scale. Dragging any of them turns them all.
import { ARROWS, clamp, element } from "./dom.js";
import { Painter, fill, heading, makeCamera, makePoints } from "./painter.js";

const camera = makeCamera();
let painter, shown = [], radius = 1, azimuth = 0.56, elevation = 0.45, frame = 0;

/** A canvas for each patch. A missing patch is null. */
export function patchCanvases(patches, patchRadius) {
  for (const { points } of shown) points?.geometry.dispose();
  resizing.disconnect();
  radius = patchRadius;
  shown = patches.map((patch) => {
    const points = patch && makePoints(new Float32Array(patch.xyz));
    if (points) fill(points, "colour", patch.rgb);
    const canvas = element("canvas", { tabIndex: 0, onpointerdown: grab, onpointermove: drag, onkeydown: nudge });
    resizing.observe(canvas);
    return { canvas, points };
  });
  return shown.map(({ canvas }) => canvas);
}

const resizing = new ResizeObserver(redraw);

function grab(event) {
  event.target.setPointerCapture(event.pointerId);
}

function drag(event) {
  if (event.target.hasPointerCapture(event.pointerId)) turn(event.movementX / 70, event.movementY / 70);
}

function nudge(event) {
  if (!ARROWS[event.key]) return;
  event.preventDefault();
  turn(...ARROWS[event.key].map((way) => way / 6));
}

function turn(right, down) {
  azimuth -= right;
  elevation = clamp(elevation + down, -1.5, 1.5);
  redraw();
}

function redraw() {
  frame ||= requestAnimationFrame(() => {
    frame = 0;
    shown.filter(({ canvas }) => canvas.clientWidth).forEach(draw);
  });
}

function draw({ canvas, points }) {
  const { clientWidth: width, clientHeight: height } = canvas, ratio = 2;
  const pen = Object.assign(canvas, { width: ratio * width, height: ratio * height }).getContext("2d");
  pen.scale(ratio, ratio);
  if (!points) {
    Object.assign(pen, { font: "12px system-ui", textAlign: "center", fillStyle: "#b4bac4" });
    return pen.fillText("No patch", width / 2, height / 2);
  }
  camera.position.copy(heading(azimuth, elevation).multiplyScalar(3.2 * radius));
  camera.lookAt(0, 0, 0);
  Object.assign(camera, { aspect: width / height, near: radius, far: 6 * radius }).updateProjectionMatrix();
  painter ??= new Painter(document.createElement("canvas"));
  painter.paint(points, camera, { width, height, ratio, diameter: radius / 24, limits: [2, 12] });
  pen.drawImage(painter.renderer.domElement, 0, 0, width, height);

  // The centre point comes first in a patch. It is drawn again on top, as others may cover it.
  pen.arc(width / 2, height / 2, 7, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: `rgb(${points.geometry.attributes.colour.array.subarray(0, 3)})` }).fill();
  Object.assign(pen, { strokeStyle: "white", lineWidth: 4.5 }).stroke();
  Object.assign(pen, { strokeStyle: "#262a30", lineWidth: 2 }).stroke();
}
