// Choosing from a list by typing a few letters.

import { $, clamp, element, fill } from "./dom.js";

const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().trim().replace(/\s+/g, " ");

// Options are { label, value }. `other` makes one more from what is typed. Escape calls `cancel` in place of `take`.
export function pick(title, options, take, { other, cancel } = {}) {
  const [dialog, input, list] = ["#picker", "#picker input", "#picker ul"].map($);
  let shown = [];
  let cursor = 0;

  function choose(option) {
    dialog.close();
    input.blur();
    take(option.value);
  }

  function render() {
    const typed = plain(input.value);
    const rank = ({ label }) => (plain(label) === typed ? 0 : plain(label).startsWith(typed) ? 1 : 2);
    shown = options.filter(({ label }) => plain(label).includes(typed)).sort((a, b) => rank(a) - rank(b));
    if (other && typed && !shown.some((option) => rank(option) === 0)) shown.push(other(input.value.trim()));
    cursor = clamp(cursor, 0, shown.length - 1);
    const row = (option, index) =>
      element("li.cut", { role: "option", ariaSelected: `${index === cursor}`, onclick: () => choose(option) }, option.label);
    fill(list, shown.map(row)).children[cursor]?.scrollIntoView({ block: "nearest" });
  }

  input.oninput = () => {
    cursor = 0;
    render();
  };
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing || !(step || event.key === "Enter")) return;
    event.preventDefault();
    event.stopPropagation();
    cursor += step ?? 0;
    if (step) render();
    else if (shown[cursor]) choose(shown[cursor]);
  };
  dialog.oncancel = () => cancel?.();
  input.value = "";
  $("#picker span").textContent = title;
  dialog.showModal();
  render();
}
