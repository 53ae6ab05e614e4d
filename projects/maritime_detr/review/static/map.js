// The map, in Web Mercator so that tiles fit. Its unit is a metre at the equator.

import { $, colour, element } from "./dom.js";
import { angle, wrapped, written } from "./places.js";
import { distance, label, Stage } from "./stage.js";
import { ask, current, survey } from "./survey.js";

const METRES_A_DEGREE = 111319.49;
const WORLD = 360 * METRES_A_DEGREE;
const RADIANS = Math.PI / 180;
const STEPS_MINUTES = [0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 300, 1800];
const MOST_NUMBERED = 60;
const AFTER_CARD_MS = 80; // a crowded map must not hold up the next contact's picture
const INKS = { sure: "sure", person: "person", other: "other", apart: "edge" };

const stage = new Stage($("#map canvas"), paint, [1e-4, 40]);
const tiles = new Map();
let origin = null; // all is drawn from here, since a canvas has few digits
let shapes = [];
let extent = [];
let from = null;

const northing = (latitude) => (Math.asinh(Math.tan(latitude * RADIANS)) / RADIANS) * METRES_A_DEGREE;

function toWorld({ latitude, longitude }) {
  origin ??= { longitude, northing: northing(latitude) };
  return [wrapped(longitude - origin.longitude) * METRES_A_DEGREE, origin.northing - northing(latitude)];
}

/** Returns where a contact is on the map. A contact that moves is a new object. */
const spotOf = (contact) => (contact.spot ??= toWorld(contact));

function toPlace([x, y]) {
  const latitude = Math.atan(Math.sinh(((origin.northing - y) / METRES_A_DEGREE) * RADIANS)) / RADIANS;
  return { latitude, longitude: wrapped(origin.longitude + x / METRES_A_DEGREE) };
}

const placed = () => survey.ordered.filter((each) => each.latitude !== null && each.kind !== "dismissed");

/** Fetches the track, the searched water and the gaps. */
export async function loadCoverage() {
  const { features } = await (await ask("/coverage")).json();
  extent = [];
  shapes = features.map(({ geometry: { type, coordinates }, properties }) => {
    const path = new Path2D();
    const lines = { Point: [[coordinates]], LineString: [coordinates], MultiPolygon: coordinates.flat() };
    for (const line of lines[type] ?? coordinates) {
      const points = line.map(([longitude, latitude]) => toWorld({ latitude, longitude }));
      points.forEach((point, index) => (index ? path.lineTo(...point) : path.moveTo(...point)));
      extent.push(...corners(points));
    }
    return { path, ...properties, band: Math.round(10 * properties.detection_probability) };
  });
  const key = (shade, text) => element("span", {}, element("i", { class: shade }), text);
  const bands = shapes.filter(({ kind }) => kind === "searched");
  $("#map-key").replaceChildren(
    ...(bands.some(({ band }) => band) ? ["Chance of detection:"] : []),
    ...bands.map(({ band }) => key(`band${band}`, band ? `${band}0%` : "Seen; the chance is not known")),
    ...(shapes.some(({ kind }) => kind === "gap") ? [key("gap", "Not searched")] : []),
  );
  stage.draw();
}

function corners(points) {
  return [Math.min, Math.max].map((end) => [0, 1].map((axis) => points.reduce((a, p) => end(a, p[axis]), points[0][axis])));
}

export function showAll() {
  stage.frame(() => {
    const [[left, top], [right, bottom]] = corners([...extent, ...placed().map(spotOf), [0, 0]]);
    const margin = 15 + 0.06 * Math.max(right - left, bottom - top);
    return [left - margin, top - margin, right + margin, bottom + margin];
  });
}

function paintTiles(pen, [left, top], [right, bottom]) {
  const zoom = Math.max(0, Math.min(19, Math.round(Math.log2((stage.scale * WORLD) / 256))));
  const side = WORLD / 2 ** zoom;
  const [west, north] = [-(origin.longitude + 180) * METRES_A_DEGREE, origin.northing - WORLD / 2];
  const range = (low, high) => Array.from({ length: Math.floor(high) - Math.floor(low) + 1 }, (_, n) => Math.floor(low) + n);
  for (const x of range((left - west) / side, (right - west) / side)) {
    for (const y of range((top - north) / side, (bottom - north) / side)) {
      const numbers = { z: zoom, x: (x + 2 ** zoom) % 2 ** zoom, y };
      const address = document.body.dataset.tiles.replace(/\{([zxy])\}/g, (_, name) => numbers[name]);
      if (!tiles.has(address)) tiles.set(address, Object.assign(new Image(), { src: address, onload: redraw }));
      const size = Math.ceil(side * stage.scale);
      if (tiles.get(address).naturalWidth) {
        pen.drawImage(tiles.get(address), ...stage.toScreen(west + x * side, north + y * side), size, size);
      }
    }
  }
  for (const address of [...tiles.keys()].slice(0, -400)) tiles.delete(address);
  pen.globalAlpha = 0.6; // for the searched water, so that the chart shows through
}

function hatch(pen) {
  const tile = new OffscreenCanvas(8, 8).getContext("2d");
  for (const [fillStyle, width] of [["#fff4d6", 8], ["#c98a00", 2]]) {
    Object.assign(tile, { fillStyle }).fillRect(0, 0, width, 8);
  }
  const pattern = pen.createPattern(tile.canvas, "repeat");
  pattern.setTransform(new DOMMatrix().rotate(45).scale(1 / stage.scale));
  return pattern;
}

function paintShapes(pen) {
  for (const { kind, band, path } of shapes) {
    if (kind === "searched" || kind === "gap") {
      pen.fillStyle = kind === "gap" ? hatch(pen) : colour(`band${band}`);
      pen.fill(path, "evenodd");
    } else {
      const strokeStyle = kind === "track" ? "#0b2e4f" : "#7a4f00";
      Object.assign(pen, { strokeStyle, lineWidth: 1.5 / stage.scale, globalAlpha: 1 }).stroke(path);
    }
  }
}

function paintGrid(pen, northWest, southEast) {
  const [width, height] = stage.painted;
  ["latitude", "longitude"].forEach((name, axis) => {
    const low = axis ? northWest.longitude : southEast.latitude;
    const span = axis ? width / stage.scale / METRES_A_DEGREE : northWest.latitude - low;
    const most = Math.max(2, axis ? width / 190 : height / 80);
    const step = (STEPS_MINUTES.find((each) => (60 * span) / each <= most) ?? 5400) / 60;
    for (let value = Math.ceil(low / step) * step; value < low + span; value += step) {
      const [x, y] = stage.toScreen(...toWorld({ ...northWest, [name]: value }));
      Object.assign(pen, { fillStyle: "#14212b30" }).fillRect(...(axis ? [x, 0, 1, height] : [0, y, width, 1]));
      if (axis ? x < width - 210 : y > 32 && y < height - 40) {
        label(pen, angle(axis ? wrapped(value) : value, axis), axis ? x + 4 : 4, axis ? 15 : y - 4, colour("other"));
      }
    }
  });
}

function paintContacts(pen, pixelsAMetre) {
  const [width, height] = stage.painted;
  const marks = placed().map((each) => [each, ...stage.toScreen(...spotOf(each))]);
  const seen = marks.filter(([, x, y]) => x > -50 && x < width + 50 && y > -50 && y < height + 50);
  const circle = (path, x, y, radius) => (path.moveTo(x + radius, y), path.arc(x, y, radius, 0, 2 * Math.PI));
  const crowded = seen.length > 10 * MOST_NUMBERED;
  for (const [kind, name] of Object.entries(INKS).reverse()) {
    const [dots, lines, ink] = [new Path2D(), new Path2D(), (pen.fillStyle = colour(name))];
    for (const [each, x, y] of seen.filter(([contact]) => contact.kind === kind)) {
      if (!each.error_m) lines.addPath(new Path2D(`M${x - 5},${y - 5}l10,10m0,-10l-10,10`));
      else if (crowded && kind !== "sure") pen.fillRect(x - 2, y - 2, 4, 4);
      else {
        circle(dots, x, y, kind === "sure" ? 7 : 4);
        circle(lines, x, y, each.error_m * pixelsAMetre);
      }
    }
    for (const path of [lines, dots]) Object.assign(pen, { strokeStyle: "#fff", lineWidth: 3.5 }).stroke(path);
    Object.assign(pen, { strokeStyle: ink, lineWidth: 1.5 }).stroke(lines);
    pen.fill(dots);
  }
  const open = current()?.latitude == null ? null : stage.toScreen(...toWorld(current()));
  const numbered = [];
  for (const [each, x, y] of seen.filter(([{ kind }]) => !crowded || kind === "sure").slice(0, MOST_NUMBERED)) {
    if (each.id === survey.current || numbered.some(([left, top]) => Math.abs(left - x) < 30 && Math.abs(top - y) < 15)) continue;
    label(pen, each.id, x + 8, y - 7, colour(INKS[each.kind]));
    numbered.push([x, y]);
  }
  if (from) {
    const start = stage.toScreen(...toWorld(from));
    Object.assign(pen, { strokeStyle: colour("ink"), lineWidth: 2 }).stroke(new Path2D(`M${start}L${open ?? start}`));
    label(pen, "▲ From", start[0] - 6, start[1] + 5, colour("ink"));
  }
  if (!open) return;
  const ring = new Path2D();
  const radius = Math.max(11, current().error_m * pixelsAMetre);
  circle(ring, ...open, radius);
  for (const [strokeStyle, lineWidth] of [["#000", 5], [colour("box"), 2.5]]) {
    Object.assign(pen, { strokeStyle, lineWidth }).stroke(ring);
  }
  label(pen, `#${survey.current}`, open[0] - 10, open[1] - Math.min(radius, 60) - 7, colour("box"), "#000");
}

function paint(pen) {
  const empty = !shapes.length && !survey.ordered.some(({ latitude }) => latitude !== null);
  $("#map .message").textContent = empty && survey.since ? "Nothing has a position." : "";
  $("#map .corner").hidden = empty;
  if (empty || !origin) return;
  const [width, height] = stage.painted;
  const ends = [stage.toWorld(0, 0), stage.toWorld(width, height)];
  const middle = toPlace([stage.x, stage.y]);
  const pixelsAMetre = stage.scale / Math.cos(middle.latitude * RADIANS);
  if (document.body.dataset.tiles) paintTiles(pen, ...ends);
  stage.inWorld(pen, () => paintShapes(pen));
  pen.globalAlpha = 1;
  paintGrid(pen, ...ends.map(toPlace));
  paintContacts(pen, pixelsAMetre);
  const tenth = 10 ** Math.floor(Math.log10(width / 4 / pixelsAMetre));
  const metres = tenth * [5, 2, 1].find((times) => times * tenth * pixelsAMetre <= width / 4);
  const bar = new Path2D(`M10,${height - 16}v6h${metres * pixelsAMetre}v-6`);
  for (const [strokeStyle, lineWidth] of [["#fff", 5], [colour("ink"), 2]]) {
    Object.assign(pen, { strokeStyle, lineWidth }).stroke(bar);
  }
  label(pen, `${metres} m   ↑ N`, 14, height - 20, colour("ink"));
  stage.canvas.ariaDescription = `Around ${written(middle)}. The scale bar is ${metres} m.`;
}

export const redraw = () => stage.draw();
export const zoom = (factor) => stage.zoom(factor);

export function setFrom(place) {
  from = place;
  stage.draw();
}

/** Brings the open contact into view, if the user has moved the map away from it. */
export function follow() {
  const contact = current();
  if (contact?.latitude != null && !stage.framing) {
    const [x, y] = toWorld(contact);
    const [width, height] = stage.size.map((side) => side / 2 / stage.scale);
    if (Math.abs(x - stage.x) > width || Math.abs(y - stage.y) > height) Object.assign(stage, { x, y });
  }
  setTimeout(redraw, AFTER_CARD_MS);
}

/** Says what to do with a click on a contact. */
export function connect(selected) {
  stage.onClick = (spot) => {
    const pixels = (contact) => distance(spotOf(contact), spot) * stage.scale;
    const [nearest] = placed().filter((each) => pixels(each) < 22).sort((a, b) => pixels(a) - pixels(b));
    if (nearest) selected(nearest.id);
  };
}

showAll();
