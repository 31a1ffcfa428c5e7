// The list of sandboxes, with its search and its order.

/** @import { Sandbox, Sandboxes } from "./types.js" */

import { button, find, make, part, show, toned, write } from "./dom.js";
import { counted, number, span, values, words } from "./format.js";
import { changed, choose, chosen } from "./view.js";

const MOST_LISTED = 100;
const ACTIVE_MS = 10_000;

const search = find("sandbox-search", HTMLInputElement);
const order = find("sandbox-order", HTMLSelectElement);

search.addEventListener("input", changed);
order.addEventListener("change", changed);
part("everything").addEventListener("click", () => choose(undefined));

/** The query for the sandboxes that are asked for. @returns {string} */
export function sandboxesQuery() {
  return String(new URLSearchParams({ search: words(search.value), order: order.value, limit: String(MOST_LISTED) }));
}

/** @param {Sandboxes} listing @param {number} now The server's time. @returns {void} */
export function showSandboxes({ sandboxes, total }, now) {
  // In an order that ordinary traffic does not change.
  /** @type {(a: Sandbox, b: Sandbox) => number} */
  const byTrouble = (a, b) => (order.value === "trouble" ? b.alerts - a.alerts || b.refused - a.refused : 0);
  const sorted = sandboxes.toSorted(
    (a, b) => byTrouble(a, b) || a.task.localeCompare(b.task) || a.id.localeCompare(b.id),
  );
  const entries = show(part("sandboxes"), sorted, (sandbox) => sandbox.id, entry);
  sorted.forEach((sandbox, index) => {
    const element = entries[index];
    if (element) update(element, sandbox, now);
  });
  part("everything").ariaCurrent = String(chosen() === "");
  write(part("sandbox-count"), total ? number(total) : "");
  const more = total > sorted.length ? `These are the first ${sorted.length}. Search for others.` : "";
  write(part("sandboxes-note"), total ? more : search.value.trim() ? "None is found." : "There is none yet.");
}

/** Shows how much of its upload budget a sandbox has used. @param {HTMLMeterElement} meter @param {Sandbox} sandbox @returns {void} */
export function showUpload(meter, { uploaded, upload_limit: limit }) {
  meter.hidden = limit === null;
  meter.value = limit ? uploaded / limit : 1;
}

/** @param {Sandbox} sandbox @returns {HTMLElement} */
function entry(sandbox) {
  const { id, task, identity } = sandbox;
  const meter = Object.assign(make("meter", ""), { low: 0.75, high: 0.9, optimum: 0, title: "Upload budget" });
  const name = make("strong", "", make("i", "dot"), task);
  const about = make("small", "faint", values(sandbox) || identity.pod || identity.address);
  const parts = [name, make("span", ""), make("code", "faint", id), about, make("small", "error"), meter];
  return button("sandbox", () => choose(id), ...parts);
}

/** @param {HTMLElement} element @param {Sandbox} sandbox @param {number} now @returns {void} */
function update(element, sandbox, now) {
  const [state, meter] = [element.querySelector("span"), element.querySelector("meter")];
  const trouble = element.querySelector(".error");
  if (!state || !meter || !trouble) return;
  const { revoked, refused, alerts } = sandbox;
  const idle = sandbox.last_seen ? now - Date.parse(sandbox.last_seen) : 0;
  const isActive = idle < ACTIVE_MS;
  toned(revoked ? "bad" : refused || alerts ? "warn" : isActive ? "good" : "plain", element);
  element.ariaCurrent = String(chosen() === sandbox.id);
  state.className = revoked ? "tag" : "faint";
  write(state, revoked ? "revoked" : isActive ? `${number(sandbox.requests)} req` : `${span(idle)} ago`);
  const counts = [refused && `${number(refused)} refused`, alerts && counted(alerts, "alert")];
  write(trouble, counts.filter(Boolean).join(" · "));
  showUpload(meter, sandbox);
}
