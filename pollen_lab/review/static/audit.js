// Grains drawn at random, and the precision that their verdicts give.

import { $, element, fill, number } from "./dom.js";
import { commandButton } from "./keys.js";
import { pick } from "./picker.js";
import { sampleButton } from "./place.js";
import { changed, fail, onChange, request, store } from "./store.js";
import { showTiles, tileView } from "./tiles.js";

let result = null;
let asked = 0;

async function refresh() {
  const turn = ++asked;
  const fresh = await request("audit");
  if (turn === asked) result = fresh;
  changed();
}

function empty() {
  if (result) return "Every grain of this audit is judged.";
  return "An audit draws grains at random from each taxon that the model named. Judge them as in the gallery, and it tells how often each name is right. Press D to draw one.";
}

const show = (anew) => showTiles("audit/grains", {}, empty, anew);

const draw = {
  keys: ["D"], hint: "Draw a new audit…", label: "Draw a new audit",
  run() {
    const options = [30, 10, 100].map((size) => ({ label: `${size} grains of each taxon`, value: size }));
    const other = (text) => ({ label: `${parseInt(text) || 30} grains of each taxon`, value: parseInt(text) || 30 });
    const start = (per_taxon) => request("audit", {}, { per_taxon, sample: store.place.sample }).then(refresh).then(() => show(true));
    pick(`Draw from ${store.place.sample ?? "all samples"}`, options, (size) => start(size).catch((error) => fail(error.message)), { other });
  },
};

function row({ taxon, named, drawn, judged, precision, lo95, hi95 }) {
  const percent = (share) => Math.round(100 * share);
  const bar = element("i");
  Object.assign(bar.style, { left: `${percent(lo95)}%`, right: `${100 - percent(hi95)}%` });
  return element(
    "tr", { title: `${taxon}: ${drawn} drawn of ${number(named)}` },
    element("td.cut", {}, taxon),
    element("td.faint", {}, `${judged}/${drawn}`),
    element("td", {}, judged > 0 && `${percent(precision)}%`),
    element("td.faint", {}, judged > 0 && `${percent(lo95)}–${percent(hi95)}`),
    element("td", {}, element("div.interval", {}, judged > 0 && bar)),
  );
}

export const audit = {
  ...tileView,
  enter: () => refresh().then(() => store.place.view === "audit" && show(false), (error) => fail(error.message)),
  side() {
    const head = element("tr", {}, ["Taxon", "Judged", "Right"].map((text) => element("th", {}, text)), element("th", { colSpan: 2 }, "95% interval"));
    const table = result && [
      element("table", {}, head, result.taxa.map(row)),
      element("p", {}, `Drawn from ${result.sample ?? "all samples"}, with seed ${result.seed}. Judge the grains in their order: a taxon’s figure stops at the first one skipped.`),
    ];
    fill($("#side"), sampleButton(), Object.assign(commandButton(draw), { className: "choice" }), table);
  },
  own: [draw],
};

onChange((_, news) => news && store.place.view === "audit" && refresh().catch(() => {}));
