// Signs in, and brings the page up to date once a second.

/** @import { Lines, Questions, Revocations, Sandbox, Sandboxes, Status, Tone, Traffic } from "./types.js" */

import { ALERTS_QUERY, showAlerts } from "./alerts.js";
import { call, hasToken, Problem, setToken } from "./api.js";
import { showTraffic } from "./chart.js";
import { showDetail } from "./detail.js";
import { find, part, toned, write } from "./dom.js";
import { eventsQuery, showEvents } from "./events.js";
import { showQuestions } from "./questions.js";
import { REVOCATIONS_QUERY, showRevocations } from "./revocations.js";
import { sandboxesQuery, showSandboxes } from "./sandboxes.js";
import { chosen, view } from "./view.js";

const INTERVAL_MS = 1000;

/** Counts refreshes, so that a late answer never overwrites a newer one. */
let round = 0;
let timer = 0;
/** Once a run has ended, its server goes, and the page stays as it is. */
let hasEnded = false;

view.addEventListener("change", refresh);
window.addEventListener("hashchange", arrive);
part("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const input = find("token", HTMLInputElement);
  setToken(input.value);
  input.value = "";
  void refresh();
});
part("sign-out").addEventListener("click", () => {
  setToken(null);
  location.reload();
});
part("to-sandboxes").addEventListener("click", () => part("sandbox-search").focus());
part("to-traffic").addEventListener("click", () => part("search").focus());
arrive();

/** Takes the token out of the link that `run --console` prints. @returns {void} */
function arrive() {
  const token = /^#token=(.+)/.exec(location.hash)?.[1];
  if (token) {
    setToken(token);
    hasEnded = false;
    history.replaceState(null, "", location.pathname);
  }
  if (hasToken()) void refresh();
  else askForToken("");
}

/** @returns {Promise<void>} */
async function refresh() {
  if (hasEnded) return;
  const mine = ++round;
  clearTimeout(timer);
  try {
    const draw = await load();
    if (mine === round) draw();
    // The run waits for this call, as a sign that the page has it all.
    if (hasEnded) return void call("status").catch(() => {});
  } catch (error) {
    if (mine !== round) return;
    if (error instanceof Problem && error.status === 401) return askForToken(sentence(error.message));
    if (error instanceof Problem && error.status === 403) return askForToken(sentence(error.message));
    showLink("bad", error instanceof Problem ? error.message : "Disconnected");
    write(part("alerts-note"), "What has happened since the last update is not known here. The audit trail has it.");
  }
  if (mine === round) timer = setTimeout(refresh, INTERVAL_MS);
}

/** Fetches all that the page shows. @returns {Promise<() => void>} What draws it. */
async function load() {
  const query = eventsQuery();
  /** @type {Status} */
  const status = await call("status");
  /** @type {[Traffic, Lines, Lines, Questions, Sandboxes, Revocations, Sandbox | null]} */
  const [traffic, events, alerts, questions, sandboxes, revocations, sandbox] = await Promise.all([
    call("traffic"),
    call(`events?${query}`),
    call(`events?${ALERTS_QUERY}`),
    call("questions"),
    call(`sandboxes?${sandboxesQuery()}`),
    call(`revocations?${REVOCATIONS_QUERY}`),
    chosen() ? call(`sandboxes/${chosen()}`).catch(unlessUnknown) : null,
  ]);
  return () => {
    const now = Date.parse(status.time);
    setSignedIn(true);
    showStatus(status);
    showTraffic(traffic, status);
    showDetail(sandbox, now);
    showEvents(events, query, status);
    showSandboxes(sandboxes, now);
    showRevocations(revocations);
    showQuestions(questions, now);
    showAlerts(alerts, traffic.total.alerts);
  };
}

/** @param {string} message @returns {string} */
function sentence(message) {
  return `Not signed in: ${message}.`;
}

/** A sandbox that has been forgotten, or is another task's, still has a page. @param {unknown} error @returns {null} */
function unlessUnknown(error) {
  if (error instanceof Problem && [403, 404].includes(error.status)) return null;
  throw error;
}

/** @param {Status} status @returns {void} */
function showStatus(status) {
  const { version, policy, unready, ended, replica, replicas, actor, may } = status;
  hasEnded = ended !== null;
  document.body.dataset.may = may.join(" ");
  write(part("sign-out"), actor === "admin" ? "Sign out" : `Sign out ${actor}`);
  const tasks = policy.tasks.length === 1 ? `task ${policy.tasks[0]}` : `${policy.tasks.length} tasks`;
  const fleet = replicas.length > 1 ? ` · ${replica} of ${replicas.length} replicas` : "";
  write(part("policy"), `${version} · policy ${policy.version.slice(0, 12)} · ${tasks}${fleet}`);
  if (ended)
    showLink(ended.exit === 0 ? "plain" : "bad", ended.exit === null ? "Ended" : `Ended with exit ${ended.exit}`);
  else if (unready) showLink("warn", `Not ready: ${unready}`);
  else if (status.valkey_up === false) showLink("warn", "Valkey is unreachable");
  else if (status.policy_stale) showLink("warn", "The last reload failed: the old policy holds");
  else if (replicas.some((it) => it.policy_version !== policy.version))
    showLink("warn", "Replicas have different policies");
  else showLink("good", "Live");
}

/** @param {Tone} tone @param {string} text @returns {void} */
function showLink(tone, text) {
  write(toned(tone, part("link")), text);
}

/** @param {string} why @returns {void} */
function askForToken(why) {
  setToken(null);
  setSignedIn(false);
  showLink("plain", "");
  write(part("sign-in-error"), why);
  part("token").focus();
}

/** @param {boolean} isSignedIn @returns {void} */
function setSignedIn(isSignedIn) {
  part("sign-in").hidden = isSignedIn;
  part("console").hidden = !isSignedIn;
  part("sign-out").hidden = !isSignedIn;
}
