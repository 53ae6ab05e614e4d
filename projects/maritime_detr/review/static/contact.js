// The open contact: its card, its note, and the contacts that are possibly the same.

import { $, element } from "./dom.js";
import * as frame from "./frame.js";
import { way } from "./hand_over.js";
import { current, detail, survey } from "./survey.js";

const MOST_MEMBERS = 5;

let shownId = null;
let seen = null;
let shownCard = "";
let shownMembers = "";

/** Whether the open contact's own picture is on the screen, so that it can be judged. */
export const isShown = () => shownId !== null && shownId === survey.current;

export const shown = () => shownId;

/** Returns the verdict that stood when the contact was opened. Only that may be overruled. */
export const verdictSeen = () => seen;

/** Takes it that the operator knows the open contact's verdict as it is now. */
export const acknowledge = () => (seen = current()?.verdict);

const standIn = (contact) => contact.same_as ?? contact.id;

/** Returns those of its group that were seen nearest to it in time. */
export function members(contact) {
  const apart = (other) => Math.abs(other.id - contact.id);
  const others = survey.ordered.filter((each) => each.group === contact.group && each !== contact);
  return others.sort((a, b) => apart(a) - apart(b)).slice(0, MOST_MEMBERS).sort((a, b) => a.id - b.id);
}

function member(contact, other) {
  const picture = element("img", { src: `/contacts/${other.id}.jpg`, alt: "" });
  const joined = standIn(other) === standIn(contact);
  const join = { type: "button", "data-do": "join", "data-id": other.id, "aria-label": `Join #${other.id}` };
  return element(
    "li",
    {},
    element("a", { href: `#contact-${other.id}` }, picture, `#${other.id}`),
    joined ? element("b", {}, "Joined") : element("button", join, "Join"),
  );
}

function showEmpty(running) {
  [shownId, shownCard] = [null, ""];
  $("#empty h2").textContent = running ? "No contacts so far" : "No contacts";
  $("#empty p").textContent =
    "A detector misses people. The map shows how well the water was searched. " +
    "Step through the frames, and add anyone whom you see.";
}

/** Shows the open contact as it now stands. */
export async function refresh(running) {
  const contact = current();
  $("#empty").hidden = Boolean(contact);
  $("#judging").hidden = $("#more").hidden = !contact;
  if (!contact) return showEmpty(running);
  const { card, looks } = await detail(contact);
  if (contact.id !== survey.current) return;
  // The server made the card, and escaped all that is in it.
  if (card !== shownCard) $("#card").innerHTML = shownCard = card;
  frame.setSightings(looks);
  if (shownId !== contact.id) {
    frame.open(contact);
    acknowledge();
  }
  const note = survey.drafts.get(contact.id) ?? contact.note ?? "";
  if ($("#note").value !== note) $("#note").value = note;
  shownId = contact.id;
  for (const button of $(".verdicts").children) button.ariaPressed = button.dataset.verdict === contact.verdict;
  $("#choose").ariaPressed = survey.chosen.has(contact.id);
  $("#range").textContent = way(contact) && `From your point: ${way(contact)}`;
  const others = members(contact);
  const key = [contact, ...others].map((each) => `${each.id}=${standIn(each)}`).join();
  if (key !== shownMembers) $("#members").replaceChildren(...others.map((other) => member(contact, other)));
  shownMembers = key;
  $("#group").hidden = !others.length;
}
