// The grains of a sample and a taxon, the most doubtful first.

import { $, button, element, fill, number } from "./dom.js";
import { go, neighbour, sampleButton, sideList } from "./place.js";
import { store, tallies, total } from "./store.js";
import { showTiles, tileView } from "./tiles.js";

const SHELVES = { open: "To check", checked: "Checked", rejected: "Rejected" };
const byTaxon = () => tallies((_, taxon) => taxon, store.place.sample);

function taxa(wanted) {
  const of = byTaxon();
  const present = store.overview.taxa.filter((taxon) => wanted(of(taxon)) || taxon === store.place.taxon);
  return [null, ...present.sort((a, b) => (b === "Indeterminate") - (a === "Indeterminate") || a.localeCompare(b))];
}

function empty() {
  if (!store.overview.tallies.length) return "There are no grains yet. Press F, and draw them in their fields.";
  if (store.place.state === "open") return "Nothing is left to check here. N goes to the next taxon, and V shows what is checked.";
  return `Nothing is ${store.place.state} here. V shows the other grains.`;
}

export const gallery = {
  ...tileView,
  enter() {
    const { state, sample, taxon } = store.place;
    showTiles("gallery", { state, sample, taxon }, empty);
  },
  side() {
    const { state, sample } = store.place;
    const of = byTaxon();
    const rows = taxa((sum) => sum.counted + sum.rejected).map((taxon) => {
      const sum = taxon === null ? total(sample) : of(taxon);
      const done = state === "open" && !sum.open;
      const cells = [element(done ? "span.good" : "span", {}, done ? "✓" : number(sum[state])), element("small", {}, number(sum.counted))];
      return { name: taxon ?? "All taxa", on: taxon === store.place.taxon, cells, open: () => go({ taxon }) };
    });
    const shelves = Object.entries(SHELVES).map(([name, label]) => button(name === state ? ".on" : "", () => go({ state: name }), label));
    const list = sideList($("#side"), ["Taxon", SHELVES[state], "Count"], rows);
    fill($("#side"), sampleButton(), element("div.shelves", { title: "V" }, shelves), list);
  },
  own: [
    {
      keys: ["N", "P"], hint: "Next taxon", label: "Next or previous taxon",
      run: (key) => go({ taxon: neighbour(taxa((sum) => sum[store.place.state]), store.place.taxon, key === "N" ? 1 : -1) }),
    },
    {
      keys: ["V"], label: "Show what is to check, checked, or rejected",
      run: () => go({ state: { open: "checked", checked: "rejected", rejected: "open" }[store.place.state] }),
    },
  ],
};
