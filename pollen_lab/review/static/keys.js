// A command is { keys, label, run }, and may have: `hint`, its short name in the footer; `when`, whether it
// applies now; `once`, so that holding its key does not repeat it. One list gives keys, buttons and help.

import { $, button, element, fill, showSheet } from "./dom.js";

const SYMBOLS = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc", " ": "Space", PageUp: "PgUp", PageDown: "PgDn" };
const ARROWS = { "←": [-1, 0], "→": [1, 0], "↑": [0, -1], "↓": [0, 1] };

function keyName(event) {
  const key = SYMBOLS[event.key] ?? (event.key.length === 1 ? event.key.toUpperCase() : event.key);
  const shifted = event.shiftKey && (event.key.length > 1 || /\p{L}/u.test(key));
  return `${event.ctrlKey || event.metaKey ? "Ctrl+" : ""}${shifted ? "Shift+" : ""}${key}`;
}

const applies = (command) => !command.when || command.when();

export function listenForKeys(commands) {
  addEventListener("keydown", (event) => {
    const key = keyName(event);
    if ($("#sheet").open && key === "?") return $("#sheet").close();
    const pressesButton = event.target.matches("button") && ["Enter", "Space"].includes(key);
    if (event.altKey || event.target.closest("dialog[open]") || pressesButton) return;
    const command = commands().find((one) => one.keys.includes(key) && applies(one));
    if (!command) return;
    event.preventDefault();
    if (!(command.once && event.repeat)) command.run(key, event);
  });
}

// A command on the four arrow keys, which runs with their direction.
export function arrows(prefix, label, run, more = {}) {
  const keys = Object.keys(ARROWS).map((arrow) => prefix + arrow);
  return { keys, shown: [`${prefix}arrows`], label, run: (key, event) => run(...ARROWS[key.at(-1)], event), ...more };
}

export const kbd = (key) => element("kbd", {}, key);

export function commandButton(command, on = false) {
  const key = command.keys[0];
  const node = button(on ? ".on" : "", () => command.run(key), kbd(command.shown?.[0] ?? key), command.hint);
  return Object.assign(node, { title: command.label });
}

export function showHints(commands) {
  fill($("#hints"), commands.filter((command) => command.hint && applies(command)).map((command) => commandButton(command)));
}

export function showHelp(groups) {
  const row = (command) => element("p", {}, element("span", {}, (command.shown ?? command.keys).map(kbd)), command.label);
  const section = ([title, commands]) => element("section", {}, element("h2", {}, title), commands.map(row));
  showSheet(element("div.keys", {}, Object.entries(groups).map(section)));
}
