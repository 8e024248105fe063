// Where the expert is: the view, sample, taxon and field. It stands in the address, so a reload keeps it.

import { button, clamp, element, number } from "./dom.js";
import { kbd } from "./keys.js";
import { pick } from "./picker.js";
import { store, total } from "./store.js";

export function go(changes, grain = null) {
  Object.assign(store.place, changes);
  note();
  dispatchEvent(new CustomEvent("place", { detail: grain }));
}

export function note() {
  history.replaceState(null, "", `#${new URLSearchParams(Object.entries(store.place).filter(([, value]) => value != null))}`);
}

export function restore(views) {
  const { view, sample, taxon, state, field } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const known = (value, choices, otherwise = null) => (choices.includes(value) ? value : otherwise);
  go({
    view: known(view, views, store.overview.tallies.length ? "gallery" : "field"),
    sample: known(sample, store.overview.samples),
    taxon: known(view ? taxon : store.overview.measured[0], store.overview.taxa),
    state: known(state, ["checked", "rejected"], "open"),
    field: field ? Number(field) : null,
  });
}

export const neighbour = (list, item, step) => list[clamp(list.indexOf(item) + step, 0, list.length - 1)];
const samples = () => (store.place.view === "field" ? store.overview.samples : [null, ...store.overview.samples]);
const shownSample = () => (store.place.view === "field" ? store.fieldSample : store.place.sample);
const toSample = (sample) => go({ sample, field: null });

function pickSample() {
  const label = (sample) => `${sample ?? "All samples"}  ·  ${number(total(sample).open)} to check`;
  pick("Sample", samples().map((sample) => ({ label: label(sample), value: sample })), toSample);
}

export function sampleButton() {
  return button(".choice", pickSample, kbd("S"), element("span.cut", {}, shownSample() ?? "All samples"));
}

export const sampleCommands = [
  { keys: ["S"], label: "Choose the sample", run: pickSample },
  { keys: ["Shift+N", "Shift+P"], label: "Next or previous sample", run: (key) => toSample(neighbour(samples(), shownSample(), key === "Shift+N" ? 1 : -1)) },
];

// A list in the side panel, which keeps its scrolling when it is drawn again.
export function sideList(panel, headings, rows) {
  const list = panel.querySelector(".list") ?? element("div.list");
  const [scrolled, before] = [list.scrollTop, list.querySelector(".on")?.title];
  list.replaceChildren(...rows.map(({ name, on, cells, open }) => {
    const row = button(on ? ".row.on" : ".row", open, element("span.cut", {}, name), cells);
    return Object.assign(row, { title: name, tabIndex: -1 });
  }));
  queueMicrotask(() => {
    list.scrollTop = scrolled;
    if (list.querySelector(".on")?.title !== before) list.querySelector(".on")?.scrollIntoView({ block: "nearest" });
  });
  return [element("div.row.heading", {}, headings.map((text) => element("span", {}, text))), list];
}
