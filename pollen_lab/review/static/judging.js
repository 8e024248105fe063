// The decisions on grains, which are the same in every view.
// A view gives `targets()`, the grains that they apply to, and `advance()`, which moves on past those.

import { plural } from "./dom.js";
import { pick } from "./picker.js";
import { save, versions } from "./saving.js";
import { say, store } from "./store.js";

let lastTaxon = null;

// The last name given comes first, so that Enter gives it again.
export function pickTaxon(title, take, cancel) {
  const others = store.overview.taxa.filter((taxon) => taxon !== lastTaxon).sort((a, b) => a.localeCompare(b));
  const options = [lastTaxon ?? [], others].flat().map((taxon) => ({ label: taxon, value: taxon }));
  const other = (name) => ({ label: `Add the taxon “${name}”`, value: name });
  pick(title, options, (taxon) => take((lastTaxon = taxon)), { other, cancel });
}

const described = (grains) => (grains.length === 1 ? grains[0].taxon : plural(grains.length, "grain"));

export function judgingCommands(view) {
  function decide(label, edit, grains = view().targets()) {
    save(label(described(grains)), { ...edit, grains: versions(grains) });
    view().advance();
  }

  const rename = (taxon, grains) => decide((what) => `${what} → ${taxon}`, { action: "rename", taxon }, grains);

  function takeGuess(rank) {
    const grains = view().targets();
    const taxa = new Set(grains.map((grain) => grain.model?.guesses[rank]?.[0]));
    if (taxa.has(undefined)) return say("The model has no such guess here");
    if (taxa.size > 1) return say("The model’s guesses differ among these grains: press T to name them");
    rename((lastTaxon = [...taxa][0]), grains);
  }

  function name() {
    const grains = view().targets();
    pickTaxon(`Name ${grains.length === 1 ? "this grain" : described(grains)}`, (taxon) => rename(taxon, grains));
  }

  function judgeOutlines(good) {
    const grains = view().targets().filter((grain) => grain.size);
    if (!grains.length) return say("This grain has no outline");
    decide((what) => `outline of ${what} ${good ? "accepted" : "rejected"}`, { action: "outline", good }, grains);
  }

  const measured = () => store.overview.measured.length > 0;
  const commands = [
    { keys: ["Enter"], hint: "Confirm", label: "Confirm the name; or restore a rejected grain", run: () => decide((what) => `${what} confirmed`, { action: "confirm" }) },
    { keys: ["1"], hint: "Best guess", label: "Name it by the model’s best guess", run: () => takeGuess(0) },
    { keys: ["2"], hint: "Runner-up", label: "Name it by the runner-up", run: () => takeGuess(1) },
    { keys: ["T"], hint: "Name…", label: "Type its taxon, or add a new one", run: name },
    { keys: ["R"], hint: "Repeat", label: "Give the last name again", run: () => (lastTaxon ? rename(lastTaxon) : name()) },
    { keys: ["I"], label: "A grain, but indeterminate", run: () => rename("Indeterminate") },
    { keys: ["X", "Delete"], hint: "Reject", label: "Reject: it is no grain", run: () => decide((what) => `${what} rejected`, { action: "reject" }) },
    { keys: ["O"], hint: "Reject outline", label: "Reject its measured outline", when: measured, run: () => judgeOutlines(false) },
    { keys: ["Shift+O"], label: "Accept its outline", when: measured, run: () => judgeOutlines(true) },
  ];
  return commands.map((one) => ({ ...one, once: true, when: () => view().targets().length > 0 && (!one.when || one.when()) }));
}
