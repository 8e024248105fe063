// What the page knows, and the requests that keep it current.

const POLL_MS = 2000;
const listeners = [];

export const store = {
  overview: null,
  grains: new Map(),
  saving: new Set(), // ids of the grains whose edit the server has yet to answer
  status: "",
  failure: "",
  offline: false,
  fieldSample: null, // whose fields are listed, which is one even where the gallery shows all
  place: { view: "gallery", sample: null, taxon: null, state: "open", field: null },
};

// Listeners get the ids of the grains that have changed, and whether the server had news.
export const onChange = (listener) => listeners.push(listener);
export const changed = (ids = [], news = false) => listeners.forEach((listener) => listener(ids, news));

export function address(route, query = {}) {
  const given = Object.entries({ key: store.overview?.key, ...query }).filter(([, value]) => value != null);
  return `api/${route}?${new URLSearchParams(given)}`;
}

export async function request(route, query, body) {
  const sent = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(address(route, query), sent).catch(() => {
    throw new Error("The server does not answer. Start it again; the page will then carry on.");
  });
  const answer = await response.json().catch(() => ({ error: "The server failed. Its terminal says why." }));
  if (!response.ok) throw Object.assign(new Error(answer.error ?? answer.detail), { refused: response.status < 500 });
  return answer;
}

export function remember(grain) {
  if (!(store.grains.get(grain.id)?.version > grain.version)) store.grains.set(grain.id, grain);
  return grain.id;
}

export function takeNews(news) {
  if (store.overview && news.key !== store.overview.key) return fail("The server now shows another count. Reload the page.");
  if (news.edit < store.overview?.edit) return; // overtaken by a later answer
  store.overview = { ...store.overview, ...news };
  const ids = Object.keys(news.changed ?? {});
  for (const id of ids) news.changed[id] ? remember(news.changed[id]) : store.grains.delete(id);
  changed(ids, "changed" in news);
}

export function fail(message) {
  store.failure = message;
  changed();
}

export function say(message) {
  store.status = message;
  changed();
}

// Shows what other tabs decide.
export async function poll() {
  try {
    const news = await request("overview", { since: store.overview?.edit });
    const wasOffline = store.offline;
    store.offline = false;
    const same = (name) => `${news[name]}` === `${store.overview?.[name]}`;
    if (wasOffline || !["key", "edit", "notices"].every(same)) takeNews(news);
  } catch {
    store.offline = true;
    if (store.overview) changed();
  }
}

export async function keepPolling() {
  if (!document.hidden && !store.saving.size) await poll();
  setTimeout(keepPolling, POLL_MS);
}

// Grains by state, and those that count, within a sample and a taxon. Null stands for all.
export function tallies(group, sample = null) {
  const sums = new Map();
  for (const [state, itsSample, taxon, grains] of store.overview.tallies) {
    if (sample !== null && itsSample !== sample) continue;
    const key = group(itsSample, taxon);
    const sum = sums.get(key) ?? { ...NONE };
    sum[state] += grains;
    sum.counted = sum.open + sum.checked;
    sums.set(key, sum);
  }
  return (key) => sums.get(key) ?? NONE;
}

const NONE = { open: 0, checked: 0, rejected: 0, counted: 0 };
export const total = (sample = null) => tallies(() => "", sample)("");
