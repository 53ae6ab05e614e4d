// The full frame: its boxes, stepping through the flight, and marking someone who was missed.

import { $, colour } from "./dom.js";
import { label, Stage } from "./stage.js";
import { ask, current, survey } from "./survey.js";

const SETTLE_MS = 150; // an operator who is passing through needs no frame
const PATIENCE_MS = 600_000; // a video without timestamps is decoded from its start
const AROUND_PX = 80;
const MARK_PX = 32;

const stage = new Stage($("#frame canvas"), paint, [0.02, 24]);
let wanted = null; // the frame's number in the survey
let shown = null;
let sightings = [];
let loading = false;
let timer;
let dragged = null;
let follows = true;
let onMark = () => {};

const say = (text) => ($("#frame .message").textContent = text);
const isReady = () => shown !== null && shown.look === wanted;

function boxes() {
  const added = survey.ordered.filter((each) => each.confidence === null && each.look === shown.look);
  return [...shown.boxes, ...added.map(({ id, box }) => [id, box])];
}

function outline(pen, [left, top, right, bottom], ink, width) {
  const [from, to] = [stage.toScreen(left, top), stage.toScreen(right, bottom)];
  const rectangle = [from[0] - 5, from[1] - 5, to[0] - from[0] + 10, to[1] - from[1] + 10];
  for (const [strokeStyle, lineWidth] of [["#000", width + 2], [ink, width]]) {
    Object.assign(pen, { strokeStyle, lineWidth });
    pen.strokeRect(...rectangle);
  }
  return rectangle;
}

function paint(pen) {
  if (!shown) return;
  if (!stage.onDrag) stage.keepWithin(shown.size);
  stage.inWorld(pen, () => pen.drawImage(shown.picture, 0, 0));
  const own = colour("box");
  for (const [id, box] of boxes()) {
    const ink = id === survey.current ? own : "#fff";
    const [left, top] = outline(pen, box, ink, id === survey.current ? 3 : 1);
    const verdict = survey.contacts.get(id)?.verdict;
    label(pen, `#${id}${verdict ? ` ${verdict}` : ""}`, left, top - 6, ink, "#000");
  }
  if (stage.onDrag) outline(pen, dragged ?? around([stage.x, stage.y], MARK_PX / 2), "#0ff", 2);
}

const around = ([x, y], reach) => [x - reach, y - reach, x + reach, y + reach];

function closeUp([left, top, right, bottom]) {
  const reach = AROUND_PX + Math.max(right - left, bottom - top) / 2;
  stage.frame(() => around([(left + right) / 2, (top + bottom) / 2], reach));
}

async function load() {
  if (loading || wanted === null || isReady() || !stage.size[0]) return;
  const look = wanted;
  loading = true;
  try {
    const about = await (await ask(`/frames/${look}`)).json();
    const blob = await (await ask(`/frames/${look}.jpg`, undefined, PATIENCE_MS)).blob();
    const picture = await createImageBitmap(blob);
    if (look === wanted) present({ ...about, look, picture });
    else picture.close();
  } catch (error) {
    if (look === wanted) {
      forget();
      say(`No full frame: ${error.message}.`);
    }
  }
  loading = false;
  if (look !== wanted) load();
}

function forget() {
  shown?.picture.close();
  shown = null;
  $("#caption").textContent = "";
  stage.draw();
}

function present(frame) {
  const first = !shown;
  forget();
  shown = frame;
  setLength(frame.frames);
  say("");
  const box = boxes().find(([id]) => id === survey.current)?.[1];
  const place = sightings.indexOf(frame.look);
  const which = place < 0 ? "" : `Sighting ${place + 1} of ${sightings.length} · `;
  $("#caption").textContent = which + frame.caption;
  if (box && first) closeUp(box);
  else if (box && follows) {
    [stage.x, stage.y] = [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];
    stage.pan(0, 0);
  } else if (first) whole();
}

function go(look, delay = 0) {
  stopMarking();
  wanted = Math.max(0, Math.min(look, Number($("#scrub").max)));
  $("#scrub").value = wanted;
  if (!isReady()) say("Loading the frame…");
  clearTimeout(timer);
  timer = setTimeout(load, delay);
}

export const setSightings = (looks) => (sightings = looks);

/** Shows a contact's frame, or with none the flight's first. The last one's goes at once. */
export function open(contact, frames = 1) {
  [follows, wanted] = [true, null];
  forget();
  if (!frames) return say("There are no frames to show.");
  if (contact?.look === null) return say("A survey of format 1 keeps no frames.");
  setLength((contact?.look ?? 0) + 1);
  go(contact?.look ?? 0, SETTLE_MS);
}

export function setLength(frames) {
  $("#scrub").max = Math.max(Number($("#scrub").max), frames - 1);
}

export const step = (by) => wanted !== null && go(wanted + by);

export function sighting(way) {
  const look = way > 0 ? sightings.find((each) => each > wanted) : sightings.findLast((each) => each < wanted);
  follows = true;
  if (look !== undefined) go(look);
}

export function whole() {
  const size = shown?.size;
  follows = false;
  if (size) stage.frame(() => [0, 0, ...size]);
}

export const zoom = (factor) => stage.zoom(factor);
export const redraw = () => stage.draw();

export function stopMarking() {
  if (stage.onDrag) say("");
  [stage.onDrag, dragged] = [null, null];
  $("#mark").ariaPressed = false;
  $("#frame").classList.remove("marking");
  stage.canvas.dataset.keyed = "";
  stage.draw();
}

function mark(box) {
  stopMarking();
  onMark(shown.look, box);
}

export function toggleMarking() {
  if (stage.onDrag || !isReady()) return stopMarking();
  stage.onDrag = ([x1, y1], [x2, y2], over) => {
    dragged = [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
    if (over) mark(dragged);
    stage.draw();
  };
  $("#mark").ariaPressed = true;
  $("#frame").classList.add("marking");
  say("Drag a box around the person, or tap them.");
  stage.canvas.focus();
  stage.draw();
}

/** Says what to do with a marked box, and with a click on a contact's box. */
export function connect(marked, selected) {
  onMark = marked;
  stage.onClick = ([x, y]) => {
    if (stage.onDrag) return mark(around([x, y], MARK_PX / 2));
    const hit = shown && boxes().find(([, box]) => box[0] <= x && x <= box[2] && box[1] <= y && y <= box[3]);
    if (hit && hit[0] !== current()?.id) selected(hit[0]);
  };
}

$("#scrub").addEventListener("input", ({ target }) => go(Number(target.value), SETTLE_MS));
new ResizeObserver(load).observe(stage.canvas); // on a phone, only once its view is open
