// Positions as crews write and say them, and the way from one to another.

const RADIANS = Math.PI / 180;
const SIDES = ["NS", "EW"];
const WORDS = { N: "north", S: "south", E: "east", W: "west" };

/** Writes a latitude (axis 0) or a longitude (1) in degrees and minutes. */
export function angle(value, axis) {
  const thousandths = Math.round(Math.abs(value) * 60000);
  const degrees = String(Math.floor(thousandths / 60000)).padStart(2 + axis, "0");
  const minutes = ((thousandths % 60000) / 1000).toFixed(3).padStart(6, "0");
  return `${degrees}°${minutes}'${SIDES[axis][+(value < 0)]}`;
}

export const written = ({ latitude, longitude }) => `${angle(latitude, 0)} ${angle(longitude, 1)}`;

/** Writes a position digit by digit, as it is said on the radio. */
export function spoken(place) {
  const digits = (text) => [...text].join(" ");
  const say = (_, degrees, minutes, decimals, side) =>
    `${digits(degrees)} degrees, ${digits(minutes)} decimal ${digits(decimals)} minutes ${WORDS[side]}.`;
  return written(place).replace(/(\d+)°(\d+)\.(\d+)'(\w)/g, say);
}

/** Reads degrees, or degrees and minutes with or without seconds. Returns null if in doubt. */
export function read(text) {
  const plain = text.toUpperCase().replaceAll("−", "-").trim();
  if (/[^\d\sNSEW.,;°º'′’"″”+-]|\.\d*\./.test(plain)) return null;
  // A comma is a decimal mark only if there are no points, and one comma would not part the two.
  const commas = !plain.includes(".") && (/[NSEW]/.test(plain) || plain.split(/\d,\d/).length > 2);
  const tokens = (commas ? plain.replace(/(\d),(\d)/g, "$1.$2") : plain).match(/[NSEW]|[+-]?\d+(\.\d+)?/g) ?? [];
  const letters = tokens.filter((token) => isNaN(token));
  let halves = [tokens.slice(0, 1), tokens.slice(1)];
  if (letters.length === 2) {
    const leading = isNaN(tokens[0]);
    const cut = leading ? tokens.lastIndexOf(letters[1]) : tokens.indexOf(letters[0]) + 1;
    halves = [tokens.slice(0, cut), tokens.slice(cut)].map((half) => half.filter((token) => !isNaN(token)));
    if (SIDES[1].includes(letters[0])) [halves, letters].forEach((pair) => pair.reverse());
    if (!letters.every((letter, axis) => SIDES[axis].includes(letter)) || /-/.test(plain)) return null;
  } else if (tokens.length !== 2 || letters.length || /['′’"″”]/.test(plain) || !tokens.every((each) => each.includes("."))) {
    return null; // it may be one half of a position
  }
  const [latitude, longitude] = halves.map((half, axis) => {
    const parts = half.map(Number);
    const whole = parts.slice(0, -1).every(Number.isInteger);
    if (!parts.length || parts.length > 3 || !whole || parts.slice(1).some((part) => part >= 60)) return NaN;
    const size = parts.reduce((sum, part, index) => sum + part / 60 ** index);
    return letters[axis] === SIDES[axis][1] ? -size : size;
  });
  return Math.abs(latitude) <= 90 && Math.abs(longitude) <= 180 ? { latitude, longitude } : null;
}

export const wrapped = (degrees) => ((((degrees + 180) % 360) + 360) % 360) - 180;

/** Returns the metres and the true bearing of the straight course between two places, on WGS 84. */
export function course(from, to) {
  const middle = ((from.latitude + to.latitude) / 2) * RADIANS;
  const flattened = 1 - 0.00669438 * Math.sin(middle) ** 2;
  const across = 6378137 / Math.sqrt(flattened);
  const north = ((to.latitude - from.latitude) * RADIANS * across * (1 - 0.00669438)) / flattened;
  const east = wrapped(to.longitude - from.longitude) * RADIANS * across * Math.cos(middle);
  return { metres: Math.hypot(north, east), bearing: Math.atan2(east, north) / RADIANS };
}

export function rangeAndBearing(from, to) {
  const { metres, bearing } = course(from, to);
  const degrees = String((Math.round(bearing) + 360) % 360).padStart(3, "0");
  return `${degrees}° true, ${(metres / 1852).toFixed(2)} NM (${Math.round(metres)} m)`;
}
