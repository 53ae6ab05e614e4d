// The list of contacts. Only the rows that can be seen are in the document.

import { $, element } from "./dom.js";
import { survey } from "./survey.js";

const ROW_PX = 44;
const SPARE_ROWS = 6;
const FILTERS = {
  all: () => true,
  open: ({ verdict }) => !verdict,
  people: ({ verdict }) => verdict === "person" || verdict === "unsure",
  chosen: ({ id }) => survey.chosen.has(id),
};
const SHORT = { "false alarm": "False", "other object": "Other", person: "Person", unsure: "Unsure" };

const list = $("#list");
let listed = [];

function option(contact, index) {
  const { id, label, kind, verdict, confidence } = contact;
  const place = { "aria-posinset": index + 1, "aria-setsize": listed.length };
  const row = element(
    "div",
    { id: `row-${id}`, role: "option", class: kind, "aria-selected": id === survey.current, ...place },
    element("span", { class: "what" }, survey.chosen.has(id) && "★ ", element("b", {}, `#${id}`), ` ${label}`),
    verdict ? element("span", { class: "tag" }, SHORT[verdict]) : kind === "apart" ? "apart" : confidence?.toFixed(2),
  );
  row.dataset.id = id;
  row.style.top = `${index * ROW_PX}px`;
  return row;
}

function paint() {
  const first = Math.max(0, Math.floor(list.scrollTop / ROW_PX) - SPARE_ROWS);
  const rows = listed.slice(first, first + Math.ceil(list.clientHeight / ROW_PX) + 2 * SPARE_ROWS);
  const end = element("div", { "aria-hidden": true });
  end.style.cssText = `top: ${(listed.length - 1) * ROW_PX}px; pointer-events: none`;
  list.replaceChildren(...rows.map((contact, index) => option(contact, first + index)), end);
  list.setAttribute("aria-activedescendant", $(`#row-${survey.current}`)?.id ?? "");
}

/** Lists the contacts anew, and with `follow` scrolls to the open one. */
export function refresh(follow = false) {
  listed = survey.ordered.filter((each) => FILTERS[$("#filter").value](each) || each.id === survey.current);
  const judged = survey.ordered.filter(({ verdict }) => verdict).length;
  $("#progress").textContent = `${judged} of ${survey.ordered.length} judged`;
  list.hidden = !listed.length;
  paint();
  if (!follow) return;
  const top = listed.findIndex(({ id }) => id === survey.current) * ROW_PX;
  list.scrollTop = Math.max(Math.min(list.scrollTop, top - ROW_PX), top + 3 * ROW_PX - list.clientHeight);
}

/** Returns the listed contact that is so many places after the open one. */
export const beside = (by) => listed[listed.findIndex(({ id }) => id === survey.current) + by];

/** Returns the next few that have no verdict, going round to the top at the end. */
export function unjudged(count) {
  const at = listed.findIndex(({ id }) => id === survey.current);
  return [...listed.slice(at + 1), ...listed.slice(0, Math.max(at, 0))].filter(FILTERS.open).slice(0, count);
}

/** Says what to do with a click on a row. */
export function connect(selected) {
  list.addEventListener("click", ({ target }) => {
    const row = target.closest("[data-id]");
    if (row) selected(Number(row.dataset.id));
  });
}

list.addEventListener("scroll", paint);
$("#filter").addEventListener("change", () => refresh(true));
new ResizeObserver(() => refresh(true)).observe(list);
