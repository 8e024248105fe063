// What the field view shows: one field, its picture in one plane, its grains, and a Grad-CAM.

import { clamp } from "./dom.js";
import { address, changed, fail, remember, request, say, store } from "./store.js";

export const scene = {
  field: null,
  picture: null,
  plane: 0,
  seen: [], // { id, shift, belongs } in reading order
  hasNeighbours: false, // whether `seen` holds the grains of overlapping fields yet
  drawn: {}, // the versions of the grains that this tab has drawn in the field
  currentId: null,
  draft: null, // { box, item } while a box is drawn, or an item's is changed
  heat: null,
  heatRank: null, // 0 for the map of the grain's own taxon, 1 for its rival's
  plain: false,
};
let turn = 0;

// With the grains as they stand now.
export function staged() {
  const items = scene.seen.filter(({ id }) => store.grains.has(id)).map(({ id, shift, belongs }) => {
    const grain = store.grains.get(id);
    return { grain, shift, belongs, box: grain.box.map((value, index) => value + shift[index % 2]), foreign: grain.image !== scene.field.image };
  });
  return { ...scene, items, current: items.find((item) => item.grain.id === scene.currentId) };
}

// Resolves to whether this field is still the one wanted.
export async function loadField(id, grain) {
  const mine = ++turn;
  const [field, plane] = await Promise.all([request(`fields/${id}`, { neighbours: false }), grain?.plane ?? request(`fields/${id}/sharpest`).catch(() => 0)]);
  if (mine !== turn) return false;
  Object.assign(scene, { picture: null, draft: null, heat: null, hasNeighbours: false, drawn: {}, plane, currentId: grain?.id ?? null });
  takeField(field);
  setPlane(plane);
  refreshField();
  return true;
}

export async function refreshField() {
  const [mine, edit] = [turn, store.overview.edit];
  const field = await request(`fields/${scene.field.id}`).catch((error) => fail(error.message));
  if (!field || mine !== turn || field.id !== scene.field?.id || edit !== store.overview.edit) return;
  scene.hasNeighbours = true;
  takeField(field);
}

function takeField(field) {
  const top = ({ grain, shift }) => grain.box[1] + shift[1];
  scene.seen = field.seen.sort((a, b) => top(a) - top(b)).map(({ grain, ...rest }) => ({ id: remember(grain), ...rest }));
  scene.field = field;
  changed();
}

export async function setPlane(wanted) {
  const { id, planes } = scene.field;
  const plane = (scene.plane = clamp(wanted, 0, planes - 1));
  const source = (number) => address(`fields/${id}/picture`, { plane: number });
  changed();
  try {
    const picture = await loaded(source(plane));
    if (scene.field.id === id && scene.plane === plane) scene.picture = picture;
    changed();
    for (const next of [plane + 1, plane - 1]) if (next >= 0 && next < planes) new Image().src = source(next);
  } catch {
    request(`fields/${id}/sharpest`).catch((error) => fail(error.message)); // it tells why
  }
}

export async function loadHeat() {
  const [{ current }, rank] = [staged(), scene.heatRank];
  scene.heat = null;
  changed();
  if (!current || rank === null) return;
  const { grain, shift } = current;
  const taxa = new Set([grain.taxon, ...(grain.model?.guesses ?? []).map(([taxon]) => taxon)]);
  const known = [...taxa].filter((taxon) => taxon !== "Indeterminate");
  say("Working out the Grad-CAM…");
  try {
    const map = await request("heat", { grain: grain.id, taxon: known[rank] ?? known[0] ?? grain.taxon });
    const picture = await loaded(map.picture);
    if (scene.currentId !== grain.id || scene.heatRank !== rank) return;
    scene.heat = { picture, taxon: map.taxon, region: map.region.map((value, index) => value + shift[index % 2]) };
    say(`Grad-CAM for ${map.taxon}`);
  } catch (error) {
    say(error.message);
  }
}

async function loaded(src) {
  const image = Object.assign(new Image(), { src });
  await image.decode();
  return image;
}
