// Edits go to the server one at a time, in order. Nothing is shown as decided before the server has it on disk.

import { changed, fail, poll, request, say, store, takeNews } from "./store.js";

let queue = Promise.resolve();
let waiting = 0;
// "id version" to the version that this tab made of it: quick typing builds on edits that it has not yet seen saved.
const successors = new Map();

addEventListener("beforeunload", (event) => waiting && event.preventDefault());

export const isSaving = () => waiting > 0;
export const versions = (grains) => Object.fromEntries(grains.map((grain) => [grain.id, grain.version]));

// Resolves to the ids of the changed grains, or to null if the edit was not saved.
// `ownGrains` are versions that the edit may take as seen, though this tab's earlier edits have yet to fill them in.
export function save(label, edit, ownGrains = null) {
  return enqueue(label, ownGrains ? [] : Object.keys(edit.grains ?? {}), async () => {
    const [number, ids] = await send(ownGrains ? { ...edit, grains: { ...ownGrains, ...edit.grains } } : edit);
    updateHistory((history) => ({ undo: [...history.undo, { number, label }].slice(-500), redo: [] }));
    say(`Saved: ${label}`);
    return ids;
  });
}

// The history outlasts a reload of this tab, and a restart of the server.
export function step(from) {
  const to = from === "undo" ? "redo" : "undo";
  return enqueue(from, [], async () => {
    const last = readHistory()[from].at(-1);
    if (!last) return say(`Nothing to ${from} in this tab`);
    const drop = (history) => ({ ...history, [from]: history[from].slice(0, -1) });
    const [number, ids] = await send({ action: "undo", edit: last.number }).catch((error) => {
      if (error.refused) updateHistory(drop); // it can never succeed, and would block the edits before it
      throw error;
    });
    updateHistory((history) => ({ ...drop(history), [to]: [...history[to], { number, label: last.label }] }));
    say(`Saved: ${from === "undo" ? "undid" : "redid"} “${last.label}”`);
    return ids;
  });
}

function enqueue(label, ids, work) {
  waiting += 1;
  ids.forEach((id) => store.saving.add(id));
  changed(ids);
  queue = queue.then(work).catch(async (error) => {
    store.status = "";
    fail(`Not saved: ${label}. ${error.message}`);
    await poll();
    return null;
  }).finally(() => {
    waiting -= 1;
    ids.forEach((id) => store.saving.delete(id));
    changed(ids);
  });
  return queue;
}

async function send(edit) {
  const grains = edit.grains && Object.fromEntries(Object.entries(edit.grains).map(([id, seen]) => [id, ownLatest(id, seen)]));
  const known = (id) => grains?.[id] ?? store.grains.get(id)?.version;
  const news = await request("edits", { since: store.overview.edit }, { ...edit, grains });
  const ids = Object.keys(news.changed).filter((id) => news.changed[id]?.version === news.edit);
  for (const id of ids) if (known(id) < news.edit) successors.set(`${id} ${known(id)}`, news.edit);
  takeNews(news);
  return [news.edit, ids];
}

function ownLatest(id, version) {
  return successors.has(`${id} ${version}`) ? ownLatest(id, successors.get(`${id} ${version}`)) : version;
}

const readHistory = () => JSON.parse(sessionStorage.getItem(store.overview.key)) ?? { undo: [], redo: [] };
const updateHistory = (change) => sessionStorage.setItem(store.overview.key, JSON.stringify(change(readHistory())));
