// Numbers in words. A value that is not known is a dash.

export const DASH = "–";
const TIME_UNITS = [
  [0.0009995, 1e-6, "µs"],
  [0.9995, 1e-3, "ms"],
  [120, 1, "s"],
  [7200, 60, "min"],
  [172800, 3600, "h"],
  [Infinity, 86400, "d"],
];
const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
const grouped = new Intl.NumberFormat("en");

const brief = (amount) => amount.toFixed(amount > 0 && amount < 9.95 ? 1 : 0);

export const count = (number) => (number == null ? DASH : grouped.format(number));
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const metric = (value) => (value == null ? DASH : value.toPrecision(5));
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export function duration(seconds) {
  if (seconds == null) return DASH;
  const [, unitSeconds, unit] = TIME_UNITS.find(([below]) => seconds < below);
  return `${brief(seconds / unitSeconds)} ${unit}`;
}

export const ago = (seconds) => (seconds < 1 ? "just now" : `${duration(seconds)} ago`);

export function size(bytes) {
  if (bytes == null) return DASH;
  let unit = 0;
  for (; bytes >= 1000 && unit + 1 < SIZE_UNITS.length; unit++) bytes /= 1024;
  return `${unit ? brief(bytes) : bytes} ${SIZE_UNITS[unit]}`;
}
