// A field with its grains: for a closer look, for grains that the model missed, and for labelling raw scans.

import { $, clamp, element, fill, number, plural } from "./dom.js";
import { inspect } from "./grain.js";
import { pickTaxon } from "./judging.js";
import { arrows } from "./keys.js";
import { go, neighbour, note, sampleButton, sideList } from "./place.js";
import { followPointer } from "./pointer.js";
import { save, versions } from "./saving.js";
import { loadField, loadHeat, refreshField, scene, setPlane, staged } from "./scene.js";
import { changed, fail, onChange, request, say, store } from "./store.js";
import { middle, Viewer } from "./viewer.js";

const viewer = new Viewer($("#field canvas"), staged);
const slider = $("#focus input");
let list = []; // the sample's fields

async function enter(grain) {
  const { place } = store;
  const named = grain ?? (place.field !== null && (await request(`fields/${place.field}`, { neighbours: false }).catch(() => null)));
  await loadList(named?.sample ?? place.sample ?? store.overview.samples[0]);
  const id = grain?.field ?? (list.find((one) => one.id === place.field) ?? list.find((one) => !one.ticked) ?? list[0])?.id;
  if (id === undefined) return Object.assign(scene, { field: null, picture: null, seen: [] }), changed();
  place.field = id;
  note();
  if (!(await loadField(id, grain))) return;
  if (!grain) return viewer.fit();
  viewer.look(middle(grain.box), Math.min(...viewer.size) / 5 / Math.max(grain.box[2] - grain.box[0], grain.box[3] - grain.box[1]));
  loadHeat();
}

async function loadList(sample) {
  list = await request("fields", { sample });
  store.fieldSample = sample;
}

function select(item) {
  scene.currentId = item?.grain.id ?? null;
  if (item) viewer.reveal(item.box);
  if (item && item.grain.plane !== scene.plane && !item.foreign) setPlane(item.grain.plane);
  loadHeat();
}

function stepGrain(step) {
  const { items, current } = staged();
  select(current ? items[(items.indexOf(current) + step + items.length) % items.length] : items.at(step > 0 ? 0 : -1));
}

const stepField = (step) => go({ field: neighbour(list.map((one) => one.id), store.place.field, step) });
const unchecked = ({ grain, belongs }) => belongs && grain.state === "open";
const isWhole = () => scene.field.ticked && !staged().items.some(unchecked);

function tick() {
  const [{ id, name }, { items }] = [scene.field, staged()];
  if (isWhole()) return save(`${name} reopened`, { action: "untick", field: id });
  const edit = { action: "tick", field: id, grains: versions(items.map((item) => item.grain)) };
  save(`${name} wholly checked`, edit, scene.drawn).then((saved) => saved && store.place.view === "field" && store.place.field === id && stepField(1));
}

function setDraft(draft) {
  scene.draft = draft;
  changed();
}

function startDraft() {
  const sides = staged().items.map(({ box }) => box[2] - box[0]).sort((a, b) => a - b);
  const half = (sides[sides.length >> 1] ?? 80 / viewer.zoom) / 2;
  const [x, y] = viewer.centre;
  setDraft({ box: [x - half, y - half, x + half, y + half] });
}

// Holding a key moves faster.
function nudge(x, y, event, resizes) {
  const step = (event?.repeat ? 12 : 2) / viewer.zoom;
  const sign = (index) => (resizes ? [-1, 1, 1, -1][index] : 1);
  const box = scene.draft.box.map((value, index) => value + sign(index) * [x, y][index % 2] * step);
  if (box[2] - box[0] > 3 && box[3] - box[1] > 3) setDraft({ ...scene.draft, box });
  viewer.reveal(scene.draft.box);
}

function finishDraft() {
  const { draft: { box, item }, field: { id: field }, plane, drawn } = scene;
  const done = () => setDraft(null);
  if (item) {
    save(`box of ${item.grain.taxon} changed`, { action: "move", grains: versions([item.grain]), box });
    return done();
  }
  pickTaxon("Name the new grain", (taxon) => {
    save(`${taxon} drawn`, { action: "draw", field, box, taxon, plane }).then((ids) => ids?.forEach((id) => {
      drawn[id] = store.grains.get(id).version;
      if (scene.field?.id === field && !scene.seen.some((one) => one.id === id)) scene.seen.push({ id, shift: [0, 0], belongs: true });
      changed();
    }));
    scene.currentId = null;
    done();
  }, done);
}

function showBar() {
  const { field, plane } = scene;
  const open = staged().items.filter(unchecked).length;
  const state = field && (isWhole() ? "✓ wholly checked" : open ? `${plural(open, "grain")} to check` : "Draw any missing grain, then press W");
  $("#field-name").textContent = field?.name ?? "This sample has no image that can be read.";
  Object.assign($("#field-state"), { textContent: state ?? "", className: field && isWhole() ? "good" : "faint" });
  $("#focus").hidden = !(field?.planes > 1);
  Object.assign(slider, { max: (field?.planes ?? 1) - 1, value: plane });
  $("#focus output").textContent = `${plane + 1} of ${field?.planes}`;
}

const drafting = () => Boolean(scene.draft);
const viewing = () => Boolean(scene.field) && !scene.draft;
const pictured = () => viewing() && Boolean(scene.picture) && scene.field.id === store.place.field;
const pan = (x, y) => viewer.look(viewer.centre.map((value, axis) => value + ([x, y][axis] * viewer.size[axis]) / 4 / viewer.zoom));
const zoom = (key) => viewer.zoomBy(key === "-" ? 1 / 1.4 : 1.4, (scene.draft ?? staged().current) ? middle((scene.draft ?? staged().current).box) : undefined);

export const field = {
  panel: $("#field"),
  enter: (grain) => enter(grain).catch((error) => fail(error.message)),
  targets: () => (viewing() && staged().current ? [staged().current.grain] : []),
  advance() {
    const { items, current } = staged();
    const ahead = [...items.slice(items.indexOf(current) + 1), ...items.slice(0, items.indexOf(current))];
    const next = current.grain.state === "open" && viewer.fitted && ahead.find((item) => unchecked(item) && !store.saving.has(item.grain.id));
    if (next) select(next);
  },
  reveal(ids) {
    const item = staged().items.find(({ grain }) => ids.includes(grain.id));
    if (item) select(item);
  },
  focus: (step) => scene.field && setPlane(scene.plane + step),
  inspect() {
    const { current } = staged();
    const empty = "Click a grain, or press →. Drag around a grain that has no box. The wheel zooms, and a drag with the right button pans. A dashed box is counted in the overlapping field.";
    inspect(current?.grain, current && clamp(scene.plane, 0, current.grain.planes - 1), { empty });
    showBar();
    viewer.draw();
  },
  side() {
    const rows = list.map(({ id, name, ticked, open, counted }) => {
      const cells = [element(ticked && !open ? "span.good" : "span", {}, open ? number(open) : ticked ? "✓" : "–"), element("small", {}, number(counted))];
      return { name, on: id === store.place.field, cells, open: () => go({ field: id }) };
    });
    const signature = JSON.stringify([store.fieldSample, store.place.field, list.map((one) => [one.ticked, one.open, one.counted])]);
    if ($("#side .list")?.dataset.signature === signature && $("#side .heading").textContent.startsWith("Field")) return;
    fill($("#side"), sampleButton(), sideList($("#side"), ["Field", "To check", "Count"], rows));
    $("#side .list").dataset.signature = signature;
  },
  commands: [
    arrows("", "Move the box", (x, y, event) => nudge(x, y, event, false), { when: drafting, hint: "Move" }),
    arrows("Shift+", "Resize the box", (x, y, event) => nudge(x, y, event, true), { when: drafting, hint: "Resize" }),
    { keys: ["Enter"], hint: "Keep the box", label: "Keep the box", once: true, when: drafting, run: finishDraft },
    { keys: ["Esc"], hint: "Cancel", label: "Leave it as it was", when: drafting, run: () => setDraft(null) },
  ],
  own: [
    { keys: ["D"], hint: "Draw", label: "Draw a missed grain (or drag)", when: pictured, run: startDraft },
    { keys: ["B"], hint: "Box", label: "Change the grain’s box (or drag it)", when: () => pictured() && staged().current?.foreign === false, run: () => setDraft({ item: staged().current, box: staged().current.box }) },
    { keys: ["W"], hint: "Whole field is right", label: "The whole field is right: confirm its grains, and say that none is missing", once: true, when: () => pictured() && scene.hasNeighbours, run: tick },
    { keys: ["N", "P"], hint: "Next field", label: "Next or previous field", when: viewing, run: (key) => stepField(key === "N" ? 1 : -1) },
    { keys: ["→", "←"], label: "Next or previous grain", when: viewing, run: (key) => stepGrain(key === "→" ? 1 : -1) },
    { keys: ["↑", "↓"], label: "Focus (or Shift+wheel)", when: viewing, run: (key) => field.focus(key === "↑" ? 1 : -1) },
    { keys: ["+", "-", "="], shown: ["+", "-"], label: "Zoom (or the wheel)", when: () => Boolean(scene.field), run: zoom },
    { keys: ["0"], hint: "Fit", label: "Show the whole field", when: () => !viewer.fitted, run: () => (viewer.fit(), changed()) },
    arrows("Shift+", "Pan (or drag with the right button)", pan, { when: viewing }),
    {
      keys: ["M"], hint: "Grad-CAM", label: "Grad-CAM: for its taxon, for the rival, off", when: () => store.overview.has_model && viewing() && Boolean(staged().current),
      run() {
        scene.heatRank = scene.heatRank === null ? 0 : scene.heatRank === 0 ? 1 : null;
        say("");
        loadHeat();
      },
    },
    { keys: ["H"], hint: "Hide boxes", label: "Hide or show the boxes", when: viewing, run: () => ((scene.plain = !scene.plain), changed()) },
    { keys: ["Esc"], label: "Back to the gallery or the audit", when: viewing, run: () => go({ view: field.cameFrom ?? "gallery" }) },
  ],
};

followPointer(viewer, { select, draft: setDraft, finish: finishDraft, focus: field.focus });
slider.oninput = () => setPlane(Number(slider.value));
slider.onpointerup = () => slider.blur();
onChange((_, news) => {
  if (news && store.place.view === "field" && scene.field) loadList(store.fieldSample).then(refreshField, () => {});
});
