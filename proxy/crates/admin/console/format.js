// Numbers and times, as a person reads them.

/** @import { Attributes } from "./types.js" */

const MOST_WORDS = 16;
const UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];

/** @param {number} count @returns {string} */
export function number(count) {
  return count.toLocaleString("en");
}

/** @param {number} count @returns {string} */
export function bytes(count) {
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), UNITS.length - 1);
  const scaled = count / 1024 ** power;
  return `${Number(scaled.toFixed(scaled < 100 ? 1 : 0))} ${UNITS[power]}`;
}

/** @param {number} amount @returns {string} */
export function dollars(amount) {
  return `$${amount.toFixed(amount === 0 || amount >= 0.1 ? 2 : 4)}`;
}

/** A length of time, in its largest sensible unit. @param {number} ms @returns {string} */
export function span(ms) {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} d`;
}

/** The time of day, in the browser's zone. @param {string | number} time @returns {string} */
export function clock(time) {
  return new Date(time).toTimeString().slice(0, 8);
}

/** Names a sandbox briefly. @param {{task?: string, sandbox?: string} & Attributes} of @returns {string} */
export function caller(of) {
  return [of.task, of.sandbox?.slice(0, 6), values(of)].filter(Boolean).join(" · ");
}

/** @param {number} count @param {string} noun @returns {string} */
export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Its parameters and labels. @param {Attributes} of @returns {string} */
export function values({ params, labels }) {
  const pairs = [params, labels].flatMap((all) => Object.entries(all ?? {}));
  return pairs.map(([name, value]) => `${name}=${value}`).join(" ");
}

/** As much of a search as the API takes. @param {string} text @returns {string} */
export function words(text) {
  return text.trim().split(/\s+/, MOST_WORDS).join(" ");
}
