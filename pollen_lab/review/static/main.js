// Puts the views together. Each has a `panel`, `enter`, `side`, `inspect`, `targets`, and commands of its `own`.

import { audit } from "./audit.js";
import { counts } from "./counts.js";
import { $, element, fill, number, showSheet } from "./dom.js";
import { field } from "./field.js";
import { gallery } from "./gallery.js";
import { judgingCommands } from "./judging.js";
import { commandButton, listenForKeys, showHelp, showHints } from "./keys.js";
import { go, restore, sampleCommands } from "./place.js";
import { isSaving, step } from "./saving.js";
import { changed, fail, keepPolling, onChange, request, say, store, takeNews, total } from "./store.js";
import { current, tileView } from "./tiles.js";

const views = { gallery, field, audit, counts };
const view = () => views[store.place.view];

function openField() {
  const fromTiles = view().panel === tileView.panel;
  if (fromTiles) field.cameFrom = store.place.view;
  if (view() !== field) go({ view: "field" }, fromTiles ? current() : null);
}

async function exportData() {
  say("Exporting…");
  const result = await request("export", {}, {}).catch((error) => fail(`Not exported. ${error.message}`));
  say("");
  if (!result) return;
  const commands = result.commands.map((command) => element("pre", {}, command));
  showSheet(element("h2", {}, "Exported"), element("p", {}, `${result.summary}. To train on them:`), commands);
}

const stepThrough = (history) => step(history).then((ids) => ids && view().reveal?.(ids));
const judging = judgingCommands(view);
const tabs = [
  { keys: ["G"], hint: "Gallery", label: "Gallery", run: () => go({ view: "gallery" }) },
  { keys: ["F"], hint: "Field", label: "Open the grain in its field", run: openField },
  { keys: ["A"], hint: "Audit", label: "Audit", run: () => go({ view: "audit" }) },
  { keys: ["C"], hint: "Counts", label: "Counts", run: () => go({ view: "counts" }) },
];
const tools = [
  { keys: ["U", "Ctrl+Z"], hint: "Undo", label: "Undo this tab’s last edit", once: true, run: () => stepThrough("undo") },
  { keys: ["E"], hint: "Export", label: "Export what is checked, as training data", once: true, run: exportData },
  { keys: ["?"], hint: "Keys", label: "These keys", run: help },
];
const general = [
  { keys: ["Shift+U", "Ctrl+Shift+Z"], shown: ["Shift+U"], label: "Redo", once: true, run: () => stepThrough("redo") },
  { keys: [",", "."], label: "Focus down or up", run: (key) => view().focus?.(key === "," ? -1 : 1) },
  ...sampleCommands,
];
const dismiss = { keys: ["Esc"], when: () => Boolean(store.failure), run: () => fail("") };
const ofView = () => [...judging, ...view().commands, ...view().own];

function help() {
  showHelp({
    "On the grain, or on those selected": judging,
    "Gallery and audit": [...tileView.commands, ...gallery.own, ...audit.own],
    "Field": field.own,
    "While drawing a box": field.commands,
    "Everywhere": [...tabs, ...tools, ...general],
  });
}

function render() {
  const { overview, failure, offline } = store;
  const { checked, counted } = total();
  document.title = `${overview.name} · review`;
  Object.assign($("#name"), { textContent: overview.name, title: overview.folder });
  $("#progress").textContent = `${number(checked)} of ${number(counted)} checked`;
  $("#status").textContent = offline ? "The server does not answer" : isSaving() ? "Saving…" : store.status;
  $("#status").className = offline ? "failed" : "";
  const failed = failure && element("p.failure", { onclick: dismiss.run }, `${failure} (Esc closes this.)`);
  fill($("#notices"), failed, overview.notices.map((notice) => element("p", {}, notice)));
  view().side();
  view().inspect();
  showHints(ofView());
}

addEventListener("place", (event) => {
  for (const one of Object.values(views)) one.panel.hidden = one.panel !== view().panel;
  fill($("#views"), tabs.map((tab) => commandButton(tab, tab.hint.toLowerCase() === store.place.view)));
  changed();
  view().enter(event.detail);
});
tileView.panel.addEventListener("open", openField);

takeNews(await request("overview"));
fill($("#tools"), tools.map((tool) => commandButton(tool)));
onChange(render);
listenForKeys(() => [dismiss, ...ofView(), ...tabs, ...tools, ...general]);
restore(Object.keys(views));
keepPolling();
