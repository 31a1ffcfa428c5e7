// What the operator has chosen to look at, and what they are told about their own actions.

/** @import { Tone } from "./types.js" */

import { call } from "./api.js";
import { part, toned, write } from "./dom.js";

const NOTICE_MS = 6000;
const DOUBLE_CLICK_MS = 700;
let noticeTimer = 0;
/** The actions that are under way or just done, which a second click must not repeat. @type {Set<string>} */
const recent = new Set();

/** It fires `change` when the page should be brought up to date at once. */
export const view = new EventTarget();

/** @returns {void} */
export function changed() {
  view.dispatchEvent(new Event("change"));
}

/** The id of the sandbox that is shown, which the address holds. @returns {string} */
export function chosen() {
  return /^#sandbox=([0-9a-hjkmnp-tv-z]{16})$/.exec(location.hash)?.[1] ?? "";
}

/** @param {string | undefined} id None shows all traffic. @returns {void} */
export function choose(id) {
  location.hash = id ? `sandbox=${id}` : "";
}

/** Sends an action, and says how it went. @param {string} path @param {object | "DELETE"} body @param {string} done @returns {Promise<void>} */
export async function act(path, body, done) {
  if (recent.has(path)) return;
  recent.add(path);
  try {
    /** @type {{shared?: boolean | null, revoked?: object | null}} */
    const { shared, revoked } = await call(path, body);
    if (revoked && path.endsWith("/reinstate")) notify("warn", "It stays revoked, as one of a group: lift that.");
    else if (shared === false) notify("warn", `${done} Other replicas have not heard of it yet.`);
    else notify("good", done);
  } catch (error) {
    notify("bad", `Not done: ${error instanceof Error ? error.message.replace(/\s+/g, " ") : error}`);
  }
  setTimeout(() => recent.delete(path), DOUBLE_CLICK_MS);
  changed();
}

/** @param {Tone} tone @param {string} text @returns {void} */
function notify(tone, text) {
  write(toned(tone, part("notice")), text);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => write(part("notice"), ""), NOTICE_MS);
}
