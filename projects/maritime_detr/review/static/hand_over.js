// Passing contacts on: as text, as words to read out, and as files.

import { $, copy, element } from "./dom.js";
import * as map from "./map.js";
import { course, rangeAndBearing, read, spoken, written } from "./places.js";
import { ask, current, survey } from "./survey.js";

const MOST_LISTED = 50;
const FAR_M = 50_000;
const PATIENCE_MS = 120_000;
const WHICH = {
  chosen: ({ id }) => survey.chosen.has(id),
  sure: ({ verdict, same_as }) => verdict === "person" && !same_as,
  current: ({ id }) => id === survey.current,
  all: () => true,
};

let from = null;

export const contacts = () => [...new Set(survey.ordered.filter(WHICH[$("#which").value]).map(newest))];
const title = ({ id, label, verdict }) => `#${id} ${label} (${verdict ?? "not judged"})`;
const certainty = ({ error_m }) => (error_m ? `within ${Math.ceil(error_m)} m` : "is only where the AIRCRAFT was");

/** Of contacts that were joined, returns the one with the newest position. */
const newest = (contact) => survey.contacts.get(contact.same_as) ?? contact;

/** Returns the way to a contact from the user's point, or nothing. */
export function way(contact) {
  return from && newest(contact).latitude !== null ? rangeAndBearing(from, newest(contact)) : "";
}

export function asText(given) {
  const contact = newest(given);
  if (contact.latitude === null) return `${title(contact)}: no position`;
  const decimal = `${contact.latitude.toFixed(6)}, ${contact.longitude.toFixed(6)}`;
  const time = contact.time ? `, at ${contact.time}` : "";
  const whither = from ? `; ${way(contact)} from ${written(from)}` : "";
  return `${title(contact)}: ${written(contact)} (${decimal}) ${certainty(contact)}${time}${whither}`;
}

function readOut(contact) {
  const line = (kind, text) => element("p", { class: kind }, text);
  const heading = element("h3", {}, title(contact));
  if (contact.latitude === null) return element("li", {}, heading, line("doubt", "No position"));
  return element(
    "li",
    {},
    heading,
    line("where", written(contact)),
    line("", spoken(contact)),
    line(contact.error_m ? "" : "doubt", `This position ${contact.error_m ? "is " : ""}${certainty(contact)}${contact.time ? `, at ${contact.time}` : ""}.`),
    from && line("where", way(contact)),
    from && course(from, contact).metres > FAR_M && line("doubt", "That is very far. Check the point that you typed."),
  );
}

export function refresh() {
  if (!$("#hand-over").open) return;
  const listed = contacts();
  const more = listed.length > MOST_LISTED ? `; the first ${MOST_LISTED} are listed` : "";
  $("#handed").textContent = listed.length ? `Contacts: ${listed.length}${more}` : "There are none. Choose contacts, or pick another set above.";
  $("#read-out").replaceChildren(...listed.slice(0, MOST_LISTED).map(readOut));
  for (const button of $("#downloads").children) button.disabled = !listed.length && $("#which").value !== "all";
  $("[data-do=joinChosen]").hidden = $("#which").value !== "chosen" || listed.length < 2;
}

export function open() {
  const filled = (which) => survey.ordered.some(WHICH[which]);
  $("#which").value = ["chosen", "sure"].find(filled) ?? (current() ? "current" : "all");
  $("#hand-over").showModal();
  refresh();
}

export function copyAll() {
  $("#handed").textContent = copy(contacts().map(asText).join("\n")) ? "Copied." : "This browser does not let the page copy.";
}

export async function download(name) {
  try {
    const chosen = $("#which").value === "all" ? null : contacts().map(({ id }) => id);
    const href = URL.createObjectURL(await (await ask(`/files/${name}`, chosen, PATIENCE_MS)).blob());
    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), PATIENCE_MS);
  } catch (error) {
    $("#handed").textContent = `No file: ${error.message}.`;
  }
}

/** Takes the user's point. One that cannot be read leaves none, so that no old bearing stands. */
function setFrom(text) {
  from = text.trim() ? read(text) : null;
  sessionStorage.from = $("#from").value = text;
  const unread = text.trim() ? "That is not a position. Write 54 00.018 N 7 00.250 E, or 54.0003, 7.0042." : "";
  $("#from-said").textContent = from ? `Read as ${written(from)}` : unread;
  $("#from").ariaInvalid = Boolean(unread && !from);
  map.setFrom(from);
  refresh();
}

$("#from-form").addEventListener("submit", (event) => {
  event.preventDefault();
  setFrom($("#from").value);
});
$("#from").addEventListener("change", ({ target }) => setFrom(target.value));
$("#from").addEventListener("input", () => {
  from = null;
  $("#from-said").textContent = "";
  refresh();
});
$("#which").addEventListener("change", refresh);
setFrom(sessionStorage.from ?? "");
