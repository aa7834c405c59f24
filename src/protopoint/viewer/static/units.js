// Lengths and heights in the file's own units, and the north arrow and the scale bar. The page itself counts in metres.
import { $ } from "./dom.js";
import { state } from "./state.js";

const LONGEST_BAR = 120; // pixels

function written(metres, sort) {
  const [name, unit] = state.overview.units[sort], value = metres / unit;
  return `${value.toFixed(Math.abs(value) < 10 ? 2 : 1)} ${name}`;
}

export const asLength = (metres) => written(metres, "length");
export const asHeight = (metres) => written(metres, "height");

export function sizeOf([x, y, z]) {
  const { length: [across, unit], height: [up, heightUnit] } = state.overview.units;
  const plan = [x, y].map((side) => (side / unit).toFixed(1)).join(" × ");
  return `${plan}${across === up ? "" : ` ${across}`} × ${(z / heightUnit).toFixed(1)} ${up}`;
}

export function startCompass() {
  state.scene.onFrame = () => {
    const { north, metresPerPixel } = state.scene.camera.bearings(), [name, unit] = state.overview.units.length;
    const longest = (LONGEST_BAR * metresPerPixel) / unit, decade = 10 ** Math.floor(Math.log10(longest));
    const length = decade * ([5, 2].find((digit) => digit * decade <= longest) ?? 1);
    $("north").style.rotate = `${north}rad`;
    $("scale").style.width = `${(length * unit) / metresPerPixel}px`;
    $("scale").textContent = `${length.toLocaleString("en", { maximumSignificantDigits: 1 })} ${name}`;
  };
}
