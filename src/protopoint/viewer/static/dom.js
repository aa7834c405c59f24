// Building the page. Strings only ever become text nodes, so no name can turn into markup.

export const $ = (id) => document.getElementById(id);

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
