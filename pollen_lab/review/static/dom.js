// Building the page. Children that are strings become text, so no name can become markup.

export const $ = (selector) => document.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = Object.assign(document.createElement(name), properties);
  node.classList.add(...classes);
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(2).filter((child) => child || child === 0));
  return node;
}

// A click leaves the keyboard's focus where it was, so Enter still confirms a grain.
export function button(classes, onclick, ...children) {
  return element(`button${classes}`, { onclick, onmousedown: (event) => event.preventDefault() }, ...children);
}

export const number = (value) => value.toLocaleString("en");
export const plural = (count, word) => `${number(count)} ${word}${count === 1 ? "" : "s"}`;
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

export function showSheet(...children) {
  fill($("#sheet"), ...children).showModal();
}
