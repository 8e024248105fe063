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
  return element("div.picture", {}, image, overlay(grain));
}

// The measured outline, or else the corners of the box, which say which grain of a crowd is meant.
function overlay(grain) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS(SVG, tag));
  const [[left, top, right, bottom], [x1, y1, x2, y2]] = [grain.crop, grain.box];
  const arm = Math.min(x2 - x1, y2 - y1) / 9;
  const corner = (x, y, across, down) => `M${x + across},${y} H${x} V${y + down}`;
  const corners = corner(x1, y1, arm, arm) + corner(x2, y1, -arm, arm) + corner(x1, y2, arm, -arm) + corner(x2, y2, -arm, -arm);
  svg.setAttribute("viewBox", `${left} ${top} ${right - left} ${bottom - top}`);
  path.setAttribute("d", grain.size ? `M${grain.size.outline.join(" ")}Z` : corners);
  path.classList.add(!grain.size ? "corners" : grain.size.set_aside ? "aside" : "used");
  return fill(svg, path);
}

const sides = ({ box, um_per_px }) => [box[2] - box[0], box[3] - box[1]].map((side) => Math.round(side * (um_per_px ?? 1)));
const unit = (grain) => (grain.um_per_px ? "µm" : "px");

// Crops fill their tiles, so the size is written on them. Where the model hesitates, both its guesses are.
export function fillTile(tile, grain) {
  const saving = store.saving.has(grain.id);
  const guesses = grain.model?.guesses ?? [];
  const hesitant = grain.taxon === "Indeterminate" && grain.state === "open" && guesses.length > 1;
  const own = [grain.taxon, guesses.find(([taxon]) => taxon === grain.taxon)?.[1]];
  const [first, second] = hesitant ? guesses : [own, guesses.find(([taxon]) => taxon !== grain.taxon)];
  const line = (tag, name, score) =>
    element("div", {}, element(`${tag}.cut`, {}, name), score != null && element("small", {}, Math.round(100 * score)));
  const badOutline = grain.size?.set_aside === "review" && ["", "confirmed"].includes(grain.verdict);
  const verdict = saving ? "saving…" : badOutline ? "outline rejected" : grain.verdict || (hesitant && "indet.");
  tile.classList.toggle("rejected", grain.state === "rejected");
  tile.classList.toggle("undecided", saving || hesitant || badOutline);
  fill(
    tile,
    picture(grain, null, tile),
    verdict && element("mark", {}, verdict),
    element("span.size", {}, `${Math.max(...sides(grain))} ${unit(grain)}`),
    element("figcaption", {}, line(hesitant ? "span" : "b", ...first), second && line("small", ...second)),
  );
}

export function inspect(grain, plane, { selected = 0, empty = "" } = {}) {
  const panel = $("#inspector");
  if (!grain) return fill(panel, element("p.faint", {}, empty));
  const guess = ([taxon, score], rank) =>
    element("div.row", {}, element("span.cut", {}, kbd(`${rank + 1}`), taxon), element("span", {}, percent(score)));
  const facts = {
    Box: `${sides(grain).join(" × ")} ${unit(grain)}`,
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
