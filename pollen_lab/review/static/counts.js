// The counts as they stand in counts.csv.

import { $, element, fill, number } from "./dom.js";
import { go } from "./place.js";
import { store, tallies, total } from "./store.js";

const panel = $("#counts");
let shownEdit = null;

function render() {
  const samples = [null, ...store.overview.samples];
  const sums = new Map(samples.map((sample) => [sample, tallies((_, taxon) => taxon, sample)]));
  const row = (tag, name, cell) => element(tag, {}, element("th", {}, name), samples.map(cell));

  function cell(sample, taxon) {
    const { counted, open } = sums.get(sample)(taxon);
    if (!counted) return element("td.faint", {}, "·");
    const onclick = () => go({ view: "gallery", sample, taxon, field: null, state: open ? "open" : "checked" });
    return element(open ? "td" : "td.good", { title: `${number(open)} to check`, onclick }, number(counted));
  }

  const share = ({ checked, counted }) => (counted ? `${Math.floor((100 * checked) / counted)}%` : "");
  const present = store.overview.taxa.filter((taxon) => sums.get(null)(taxon).counted);
  const body = [
    row("tr.total", "Grains", (sample) => element("td", {}, number(total(sample).counted))),
    row("tr", "Checked", (sample) => element("td.faint", {}, share(total(sample)))),
    present.map((taxon) => row("tr", taxon, (sample) => cell(sample, taxon))),
  ];
  const head = element("thead", {}, row("tr", "", (sample) => element("th", {}, sample ?? "All")));
  const note = `As in counts.csv in ${store.overview.folder}. Green counts are wholly checked.`;
  fill(panel, element("table", {}, head, element("tbody", {}, body)), element("p.faint", {}, note));
}

export const counts = {
  panel,
  enter: () => Object.assign(panel, { tabIndex: -1 }).focus(),
  side() {
    fill($("#side"));
    if (shownEdit !== store.overview.edit) render();
    shownEdit = store.overview.edit;
  },
  inspect: () => fill($("#inspector")),
  targets: () => [],
  commands: [],
  own: [],
};
