// Building the page. Strings only ever become text nodes, so no name can turn into markup.

export const $ = (id) => document.getElementById(id);
export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export function element(tag, { style, ...properties } = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  Object.assign(made.style, style);
  made.append(...children);
  return made;
}

export const span = (className, ...children) => element("span", { className }, ...children);
export const swatch = (background) => element("span", { className: "swatch", style: { background } });
export const clipped = (text) => element("span", { className: "clipped", title: text }, text);
export const count = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const sentence = (text) => text.replace(/^./, (first) => first.toUpperCase());
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Replaces a list's rows. The keyboard's focus stays at its place among the list's controls. */
export function refill(list, rows) {
  const controls = () => [...list.querySelectorAll("button, input")];
  const place = controls().indexOf(document.activeElement);
  list.replaceChildren(...rows);
  if (place >= 0) (controls()[place] ?? controls().at(-1))?.focus();
}
