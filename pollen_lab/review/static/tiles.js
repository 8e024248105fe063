// A grid of grains with a cursor and a selection, for the gallery and the audit. A judged grain stays in its place.

import { $, clamp, element, fill, plural } from "./dom.js";
import { fillTile, inspect } from "./grain.js";
import { arrows } from "./keys.js";
import { save, versions } from "./saving.js";
import { changed, fail, onChange, remember, request, store } from "./store.js";

const grid = $("#gallery");
const tiles = new Map(); // by grain id
const selected = new Set();
let ids = [];
let cursor = 0;
let anchor = null; // where a selection with Shift began
let plane = null;
let source = null; // { route, query, next, empty, loading }
let tileSize = Number(localStorage.getItem("tile")) || 124;

const grainsOf = (some) => some.map((id) => store.grains.get(id)).filter(Boolean);
const columns = () => getComputedStyle(grid).gridTemplateColumns.split(" ").length;
export const current = () => store.grains.get(ids[cursor]);

// Asking for what is shown already keeps the cursor, as on coming back from a field.
export function showTiles(route, query, empty, anew = false) {
  const name = JSON.stringify([route, query]);
  if (source?.name === name && ids.length && !anew) return moveTo(cursor);
  source = { name, route, query, next: {}, empty };
  [ids, cursor, anchor] = [[], 0, null];
  tiles.clear();
  selected.clear();
  fill(grid).scrollTop = 0;
  loadMore();
}

async function loadMore() {
  const asked = source;
  if (!asked?.next || asked.loading || grid.hidden) return;
  if (grid.scrollHeight - grid.scrollTop > 2.5 * grid.clientHeight) return;
  asked.loading = true;
  const page = await request(asked.route, { ...asked.query, ...asked.next }).catch((error) => fail(error.message));
  asked.loading = false;
  if (!page || asked !== source) return;
  asked.next = page.next;
  page.grains.map(remember).filter((id) => !tiles.has(id)).forEach(addTile);
  if (!ids.length) fill(grid, element("p", {}, asked.empty()));
  mark();
  loadMore();
}

function addTile(id) {
  const index = ids.push(id) - 1;
  const tile = element("figure.tile", { role: "option", onclick: (event) => click(index, event) });
  tile.ondblclick = () => grid.dispatchEvent(new Event("open"));
  tile.dataset.grain = id;
  fillTile(tile, store.grains.get(id));
  tiles.set(id, grid.appendChild(tile));
}

function click(index, event) {
  if (event.shiftKey) return extendTo(index);
  if (event.ctrlKey || event.metaKey) toggle(ids[index]);
  else selected.clear();
  moveTo(index);
}

const toggle = (id) => selected.delete(id) || selected.add(id);

function moveTo(index, block = "nearest") {
  [cursor, anchor, plane] = [clamp(index, 0, ids.length - 1), null, null];
  tiles.get(ids[cursor])?.scrollIntoView({ block });
  mark();
}

function extendTo(index) {
  const start = anchor ?? cursor;
  const between = () => ids.slice(Math.min(start, cursor), Math.max(start, cursor) + 1);
  between().forEach((id) => selected.delete(id));
  cursor = clamp(index, 0, ids.length - 1);
  between().forEach((id) => selected.add(id));
  moveTo(cursor);
  anchor = start;
}

function mark() {
  for (const tile of grid.querySelectorAll(".cursor, [aria-selected]")) {
    tile.classList.remove("cursor");
    tile.ariaSelected = null;
  }
  selected.forEach((id) => (tiles.get(id).ariaSelected = "true"));
  tiles.get(ids[cursor])?.classList.add("cursor");
  changed();
}

// Only those whose picture can be seen: no key should decide on a grain that nobody has looked at.
function onScreen() {
  const frame = grid.getBoundingClientRect();
  return ids.filter((id) => {
    const [{ top, bottom }, image] = [tiles.get(id).getBoundingClientRect(), tiles.get(id).querySelector("img")];
    return top >= frame.top - 1 && bottom <= frame.bottom + 1 && image?.naturalWidth > 0;
  });
}

function confirmScreen() {
  const shown = onScreen();
  const grains = grainsOf(shown).filter((grain) => grain.state === "open" && !store.saving.has(grain.id));
  if (grains.length) save(`${plural(grains.length, "grain")} confirmed`, { action: "confirm", grains: versions(grains) });
  selected.clear();
  const passed = new Set(shown);
  const next = ids.findIndex((id, index) => index > ids.indexOf(shown[0]) && !passed.has(id));
  if (shown.length) moveTo(next < 0 ? ids.length : next, "start");
}

function resize(step) {
  tileSize = clamp(tileSize + step, 84, 284);
  localStorage.setItem("tile", tileSize);
  grid.style.setProperty("--tile", `${tileSize}px`);
  tiles.get(ids[cursor])?.scrollIntoView({ block: "nearest" });
  loadMore();
}

export const tileView = {
  panel: grid,
  targets: () => grainsOf(selected.size ? [...selected] : ids.slice(cursor, cursor + 1)),
  advance() {
    const last = selected.size ? ids.findLastIndex((id) => selected.has(id)) : cursor;
    selected.clear();
    moveTo(last + 1);
  },
  reveal(some) {
    const index = ids.findIndex((id) => some.includes(id));
    if (index >= 0) moveTo(index);
  },
  focus(step) {
    const grain = current();
    if (grain) plane = clamp((plane ?? grain.plane) + step, 0, grain.planes - 1);
    changed();
  },
  inspect: () => inspect(current(), plane, { selected: selected.size }),
  commands: [
    { keys: ["Shift+Enter"], hint: "Confirm screen", label: "Confirm the rest on this screen, and turn the page", once: true, when: current, run: confirmScreen },
    arrows("", "Move", (x, y) => moveTo(cursor + x + y * columns())),
    { keys: ["PgUp", "PgDn"], label: "Move by a screen", run: (key) => moveTo(cursor + (key === "PgUp" ? -1 : 1) * onScreen().length) },
    { keys: ["Space"], hint: "Select", label: "Select, and move on", when: current, run: () => (toggle(ids[cursor]), moveTo(cursor + 1)) },
    arrows("Shift+", "Select a range", (x, y) => extendTo(cursor + x + y * columns()), { when: current }),
    { keys: ["Ctrl+A"], label: "Select this screen", run: () => (onScreen().forEach((id) => selected.add(id)), mark()) },
    { keys: ["Esc"], label: "Select none", when: () => selected.size > 0, run: () => (selected.clear(), mark()) },
    { keys: ["+", "-", "="], shown: ["+", "-"], label: "Larger or smaller tiles", run: (key) => resize(key === "-" ? -20 : 20) },
  ],
};

grid.onscroll = loadMore;
resize(0);
onChange((some) => {
  for (const id of some.filter((id) => tiles.has(id))) {
    if (store.grains.has(id)) fillTile(tiles.get(id), store.grains.get(id));
    else fill(tiles.get(id), element("mark", {}, "taken back"));
  }
});
