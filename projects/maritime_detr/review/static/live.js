// A running survey: its picture, the state of its links, and the alarm for a new person.

import { $, element, tell } from "./dom.js";
import { ask, survey } from "./survey.js";

const QUIET_MS = 1500; // between two alarms
const PICTURE_MS = 900; // the browser may share its processor with the search

let sound = null;
let muted = false;
let soundedAt = -Infinity;
let unseen = JSON.parse(sessionStorage.unseen ?? "[]");
let shownFrame = 0;
let fetching = false;
let fetchedAt = -Infinity;

function showSound() {
  if ($("#sound")) $("#sound").textContent = !sound || muted ? "Turn sound on" : "Mute";
}

/** Browsers allow sound only after a key or a tap, so the first one of those turns it on. */
function wake({ target }) {
  if (!sound && target !== $("#sound")) sound = new AudioContext();
  sound?.resume();
  showSound();
}

export function toggleSound() {
  muted = Boolean(sound) && !muted;
  sound ??= new AudioContext();
  showSound();
  beep([880]);
}

function beep(pitches) {
  if (!sound || muted) return;
  pitches.forEach((frequency, index) => {
    const tone = new OscillatorNode(sound, { frequency, type: "square" });
    tone.connect(new GainNode(sound, { gain: 0.25 })).connect(sound.destination);
    tone.start(sound.currentTime + 0.2 * index);
    tone.stop(sound.currentTime + 0.2 * index + 0.15);
  });
}

/** Raises the banner for new people, and takes those off it for whom `isDone`. */
export function announce(people, isDone) {
  unseen = [...new Set([...unseen, ...people.map(({ id }) => id)])].filter((id) => !isDone(id));
  sessionStorage.unseen = JSON.stringify(unseen);
  const what = survey.contacts.get(newest())?.verdict === "person" ? "Judged a person" : "New possible person";
  const more = unseen.length > 1 ? `, and ${unseen.length - 1} more` : "";
  const text = unseen.length ? `${what}: #${newest()}${more}` : "";
  if ($("#banner b").textContent !== text) $("#banner b").textContent = text;
  $("#banner").hidden = !unseen.length;
  if (people.length && performance.now() - soundedAt > QUIET_MS) {
    soundedAt = performance.now();
    beep([880, 1175, 880]);
  }
}

export const newest = () => unseen.at(-1);

async function showPicture(frame) {
  const picture = $("#live img");
  const due = performance.now() - fetchedAt > PICTURE_MS;
  if (fetching || !due || frame === shownFrame || document.hidden || !$("#live").clientWidth) return;
  [fetching, fetchedAt] = [true, performance.now()];
  const blob = await ask("/live.jpg").then((answer) => answer.blob()).catch(() => null);
  fetching = false;
  if (!blob) return;
  URL.revokeObjectURL(picture.src);
  [picture.src, picture.hidden, shownFrame] = [URL.createObjectURL(blob), false, frame];
}

/** Shows the state that the server gave, or with none that it is not known. */
export function show(state) {
  if (!$("#live")) return;
  const { video, telemetry, ended, reason, frame } = state ?? { video: [false, "Video not known"], frame: shownFrame };
  const chips = [video, telemetry].filter(Boolean).map(([well, text]) => element("span", { class: ended ? "plain" : well ? "" : "bad" }, text));
  if ($("#links").textContent !== chips.map((chip) => chip.textContent).join("")) $("#links").replaceChildren(...chips);
  if (!video[0] && !ended && frame && !$("#live").classList.contains("bad")) beep([330, 220]);
  $("#live").classList.toggle("bad", !video[0]);
  tell("#live .message", video[0] ? "" : video[1]);
  tell("#live-reason", reason ? `No position: ${reason}.` : "");
  showPicture(frame);
}

for (const kind of $("#sound") ? ["keydown", "click"] : []) document.addEventListener(kind, wake, { capture: true });
