// Ties the page together: what each button and key does, and keeping up with the server.

import * as contact from "./contact.js";
import { $, copy, element, fail, tell } from "./dom.js";
import * as frame from "./frame.js";
import * as handOver from "./hand_over.js";
import * as live from "./live.js";
import * as map from "./map.js";
import * as queue from "./queue.js";
import * as steps from "./steps.js";
import { ask, current, detail, setVerdicts, survey, update } from "./survey.js";

const POLL_MS = 500;
const REST = 10; // times as long as an answer took, so that a large survey keeps the processor
const MAP_MS = 5000;
const LEAST_LOOK_MS = 250; // a key that bounces must not judge the next contact
const LAST_MS = 2000; // nor must someone who has not seen the queue end overrule the last verdict
const AHEAD = 3; // cards that are fetched before they are needed

let running = false;
let mapped = { search: "", at: -Infinity };
let search = "";
let framed = false;
let judging = false;
let deafUntil = 0;

/** Opens a contact. Unless the page did so by itself, that takes it off the banner. */
async function select(id, seen = true) {
  if (!survey.contacts.has(id)) return;
  steps.saveNotes();
  survey.current = id;
  queue.refresh(true);
  await contact.refresh(running).catch(fail);
  if (seen) live.announce([], (each) => each === id);
  map.follow();
  for (const next of [...queue.unjudged(AHEAD), queue.beside(1)].filter(Boolean)) detail(next).catch(() => {});
}

async function showSaved(saving) {
  const saved = await saving;
  await poll();
  if (saved && !survey.contacts.has(saved.id)) await poll(); // an older answer came in between
  if (!saved) return;
  await select(saved.id);
  contact.acknowledge();
}

async function judge(verdict) {
  if (judging || !contact.isShown() || performance.now() < deafUntil) return;
  const { id } = current();
  judging = true;
  steps.saveNotes();
  const saved = await steps.save({ do: "verdict", id, verdict, was: contact.verdictSeen() }, () => `#${id}, ${verdict}`);
  if (!saved) await poll();
  if (survey.current === id) contact.acknowledge();
  if (saved && survey.current === id) {
    const [next] = queue.unjudged(1);
    if (!next) $("#said").textContent += ". All that are listed have a verdict.";
    await select(next?.id ?? id);
  }
  [judging, deafUntil] = [false, performance.now() + (saved && survey.current === id ? LAST_MS : LEAST_LOOK_MS)];
}

const saveAndShow = (step, done) => showSaved(steps.save(step, done));

function join(others) {
  const [first, ...rest] = others;
  if (rest.length) return saveAndShow({ do: "join", id: first, others: rest }, () => `#${others.join(", #")} are one`);
}

function showTab(tab) {
  document.body.dataset.tab = tab;
  for (const button of $("nav").children) button.ariaPressed = button.dataset.tab === tab;
}

async function show(id) {
  showTab("contact");
  await select(id);
}

/** Runs an action only if there is an open contact, and hands it that. */
const withContact = (action) => (data) => contact.isShown() && action(current(), data);

const ACTIONS = {
  judge: ({ verdict }) => judge(verdict),
  next: () => select(queue.beside(1)?.id),
  previous: () => select(queue.beside(-1)?.id),
  undo: () => showSaved(steps.undo()),
  note: () => $("#note").focus(),
  choose: withContact(({ id }) => {
    if (!survey.chosen.delete(id)) survey.chosen.add(id);
    sessionStorage.chosen = JSON.stringify([...survey.chosen]);
    select(id);
  }),
  copy: withContact((open) => {
    $("#said").textContent = copy(handOver.asText(open)) ? `Copied #${open.same_as ?? open.id}.` : "This browser does not let the page copy.";
  }),
  join: withContact(({ id }, data) => join([id, Number(data.id)])),
  joinShown: withContact((open) => join([open, ...contact.members(open)].map(({ id }) => id))),
  joinChosen: () => join(handOver.contacts().map(({ id }) => id)),
  part: withContact((open) => contact.members(open).length && saveAndShow({ do: "part", id: open.id }, (id) => `#${id} stands alone`)),
  earlier: ({ far }) => frame.step(far ? -10 : -1),
  later: ({ far }) => frame.step(far ? 10 : 1),
  earlierSighting: () => frame.sighting(-1),
  laterSighting: () => frame.sighting(1),
  zoomIn: () => frame.zoom(1.5),
  zoomOut: () => frame.zoom(1 / 1.5),
  whole: frame.whole,
  enlarge: () => document.body.classList.toggle("enlarged"),
  watch: () => document.body.classList.toggle("watching"),
  mark: frame.toggleMarking,
  mapIn: () => map.zoom(1.5),
  mapOut: () => map.zoom(1 / 1.5),
  mapAll: map.showAll,
  handOver: handOver.open,
  copyAll: handOver.copyAll,
  download: ({ file }) => handOver.download(file),
  showNew: () => show(live.newest()),
  hideNew: () => live.announce([], () => true),
  sound: live.toggleSound,
  tab: ({ tab }) => showTab(tab),
  warnings: () => $("#warnings").showModal(),
  help: () => $("#help").showModal(),
};

const VERDICT_KEYS = { p: "person", x: "false alarm", o: "other object", u: "unsure" };
const REPEATING_KEYS = {
  arrowdown: "next", arrowup: "previous", arrowleft: "earlier", arrowright: "later",
  "[": "earlierSighting", "]": "laterSighting", "+": "zoomIn", "=": "zoomIn", "-": "zoomOut",
};
const KEYS = {
  z: "undo", n: "note", c: "choose", y: "copy", g: "joinShown", s: "part",
  0: "whole", f: "enlarge", m: "mark", h: "handOver", b: "showNew", l: "watch", "?": "help",
};

function onKey(event) {
  const [key, { target }] = [event.key.toLowerCase(), event];
  if ($("dialog[open]")) return;
  if (key === "escape") {
    frame.stopMarking();
    document.body.classList.remove("enlarged");
    return $("#list").focus();
  }
  const typing = target.matches("input:not([type])");
  const steering = target.matches("select, input") && key.startsWith("arrow");
  const plain = !(event.ctrlKey || event.metaKey || event.altKey) || event.getModifierState("AltGraph");
  if (typing || steering || !(plain || key === "z") || !($("#keys-on").checked || key.startsWith("arrow"))) return;
  const action = REPEATING_KEYS[key] ?? KEYS[key] ?? (VERDICT_KEYS[key] && "judge");
  if (!action) return;
  event.preventDefault();
  // A key that is held down must not judge contacts that nobody has seen.
  if (!event.repeat || REPEATING_KEYS[key]) ACTIONS[action]({ verdict: VERDICT_KEYS[key], far: event.shiftKey });
}

function onClick(event) {
  const [button, link] = [event.target.closest("[data-do]"), event.target.closest("a[href^='#contact-']")];
  if (link) {
    event.preventDefault();
    show(Number(link.hash.replace("#contact-", "")));
  } else if (button && !(button.dataset.do === "judge" && event.detail > 1)) {
    ACTIONS[button.dataset.do](button.dataset); // and neither must a double click
  }
}

function showWarnings({ losses, notices }) {
  const line = (kind) => (text) => element("p", { class: kind }, `${text}.`);
  $("#warning-list").replaceChildren(...losses.map(line("note lost")), ...notices.map(line("note")));
  const count = losses.length + notices.length;
  tell("#warnings-button", losses.length ? `Not all searched (${count})` : count ? `Warnings (${count})` : "");
  $("#warnings-button").classList.toggle("lost", losses.length > 0);
}

/** Whether a changed contact is a new possible person, or one whom someone else calls a person. */
function isNews({ id, person, verdict }) {
  const known = survey.contacts.get(id);
  if (verdict === "person") return known?.verdict !== verdict && !steps.verdictsSaved.some((own) => id in own);
  return person && !verdict && !known?.person && !known?.verdict;
}

/** Takes in the server's changes, and then again the verdicts that have overtaken them. */
async function take(changes, overtaking) {
  const first = !survey.since;
  if (sessionStorage.survey && sessionStorage.survey !== changes.survey) {
    sessionStorage.clear(); // its numbers were another survey's
    return location.reload();
  }
  [survey.since, sessionStorage.survey] = [changes.since, changes.survey ?? ""];
  const news = first ? [] : changes.contacts.filter(isNews);
  const added = update(changes);
  overtaking.forEach(setVerdicts);
  live.announce(news, (id) => ![null, "person"].includes(survey.contacts.get(id)?.verdict));
  // Until there is something to judge, the live picture is the large one.
  if (!current() && (first || added.length)) document.body.classList.toggle("watching", running && !added.length);
  $("#headline").innerHTML = changes.headline; // numbers and a link, from the server's template
  showWarnings(changes);
  frame.setLength(changes.frames);
  search = JSON.stringify(changes.search);
  if (current()) {
    queue.refresh();
    await contact.refresh(running).catch(fail);
  } else if (survey.ordered.length) {
    await select((survey.ordered.find(({ verdict }) => !verdict) ?? survey.ordered[0]).id, first);
  } else {
    queue.refresh();
    await contact.refresh(running);
    if (!framed) frame.open(null, changes.frames);
    framed = changes.frames > 0;
  }
  for (const view of [map, frame]) view.redraw();
  handOver.refresh();
}

async function poll() {
  try {
    const [before, since] = [steps.verdictsSaved.length, survey.since];
    const changes = await (await ask(`/changes?since=${since}`)).json();
    running = Boolean(changes.live && !changes.live.ended);
    live.show(changes.live);
    tell("#offline", "");
    if (changes.contacts && since === survey.since) await take(changes, steps.verdictsSaved.slice(before));
    if (search !== mapped.search && performance.now() - mapped.at > MAP_MS) {
      const wanted = search;
      mapped.at = performance.now();
      map.loadCoverage().then(() => (mapped.search = wanted), () => {});
    }
  } catch (error) {
    live.show(null);
    tell("#offline", `No connection: ${error.message.replace(/\.$/, "")}. What you see may be out of date. Trying again…`);
  }
}

history.replaceState(null, "", "/"); // the token is in a cookie now
document.addEventListener("keydown", onKey);
document.addEventListener("click", onClick);
$("#note").addEventListener("input", ({ target }) => survey.drafts.set(contact.shown(), target.value));
$("#note").addEventListener("change", steps.saveNotes);
$("#note-form").addEventListener("submit", (event) => {
  event.preventDefault();
  $("#list").focus();
  $("#note").blur();
});
$("#hand-over").addEventListener("close", () => contact.refresh(running).catch(fail));
queue.connect(show);
map.connect(show);
frame.connect((look, box) => saveAndShow({ do: "add", look, box }, (id) => `#${id}, a person whom the detector missed`), select);

for (;;) {
  const began = performance.now();
  await poll();
  const rest = Math.min(Math.max(REST * (performance.now() - began), POLL_MS), 4 * POLL_MS);
  await new Promise((resolve) => setTimeout(resolve, rest));
}
