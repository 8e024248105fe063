// A grain on the page: as a tile of the gallery, and at length in the inspector.

import { $, element, fill } from "./dom.js";
import { kbd } from "./keys.js";
import { address, store } from "./store.js";

const SVG = "http://www.w3.org/2000/svg";
const SET_ASIDE = { review: "rejected in review", outline: "doubtful", selector: "unsuitable view", frame: "cut by the edge" };

const percent = (score) => `${Math.round(100 * score)}%`;

// `old` is the picture shown so far. Its image is kept, so that nothing flickers.
function picture(grain, plane, old) {
  const image = old?.querySelector("img") ?? element("img", { loading: "lazy", draggable: false });
  const source = address("crop", { grain: grain.id, plane, box: grain.box });
  if (image.getAttribute("src") !== source) image.src = source;
  image.alt = "No picture";
  return element("div.picture", {}, image, grain.size && outline(grain));
}

function outline(grain) {
  const [svg, polygon] = ["svg", "polygon"].map((tag) => document.createElementNS(SVG, tag));
  const [x1, y1, x2, y2] = grain.crop;
  svg.setAttribute("viewBox", `${x1} ${y1} ${x2 - x1} ${y2 - y1}`);
  svg.classList.toggle("aside", Boolean(grain.size.set_aside));
  polygon.setAttribute("points", grain.size.outline.join(" "));
  return fill(svg, polygon);
}

function sizeOf(grain) {
  const sides = [grain.box[2] - grain.box[0], grain.box[3] - grain.box[1]];
  return `${sides.map((side) => Math.round(side * (grain.um_per_px ?? 1))).join(" × ")} ${grain.um_per_px ? "µm" : "px"}`;
}

export function fillTile(tile, grain) {
  const saving = store.saving.has(grain.id);
  const guesses = grain.model?.guesses ?? [];
  const own = guesses.find(([taxon]) => taxon === grain.taxon);
  const rival = guesses.find(([taxon]) => taxon !== grain.taxon);
  const line = (tag, name, score) => element("div", {}, element(`${tag}.cut`, {}, name), score != null && element("small", {}, percent(score)));
  tile.classList.toggle("rejected", grain.state === "rejected");
  tile.classList.toggle("saving", saving);
  fill(
    tile,
    picture(grain, null, tile),
    (saving || grain.verdict) && element("mark", {}, saving ? "saving…" : grain.verdict),
    element("figcaption", {}, line("b", grain.taxon, own?.[1]), rival && line("small", ...rival)),
  );
}

export function inspect(grain, plane, { selected = 0, empty = "" } = {}) {
  const panel = $("#inspector");
  if (!grain) return fill(panel, element("p.faint", {}, empty));
  const guess = ([taxon, score], rank) =>
    element("div.row", {}, element("span.cut", {}, kbd(`${rank + 1}`), taxon), element("span", {}, percent(score)));
  const facts = {
    Box: sizeOf(grain),
    Area: grain.size?.area_um2 && `${grain.size.area_um2.toFixed(0)} µm²`,
    "Mean width": grain.size?.mean_width_um && `${grain.size.mean_width_um.toFixed(1)} µm`,
    Outline: grain.size && (grain.size.set_aside ? `not used: ${SET_ASIDE[grain.size.set_aside] ?? grain.size.set_aside}` : "used"),
    Plane: grain.planes > 1 && [`${(plane ?? grain.plane) + 1} of ${grain.planes}  `, kbd(","), kbd(".")],
    Sample: grain.sample,
    Image: grain.image.replace(`${grain.sample}/`, ""),
  };
  const verdict = grain.verdict === "renamed" ? `renamed from ${grain.model.taxon}` : grain.verdict || "not checked";
  fill(
    panel,
    picture(grain, plane, panel),
    element("h1", {}, grain.taxon),
    element(`p.${{ open: "faint", checked: "good", rejected: "bad" }[grain.state]}`, {}, verdict),
    selected > 0 && element("p", {}, element("b", {}, `The keys apply to the ${selected} selected.`)),
    grain.model?.guesses.map(guess),
    element("dl", {}, Object.entries(facts).map(([name, value]) => value && [element("dt", {}, name), element("dd", {}, value)])),
  );
}
