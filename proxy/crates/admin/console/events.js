// The latest events, the newest first, and their filters.

/** @import { Line, Lines, Status } from "./types.js" */

import { button, find, make, part, show, toned, write } from "./dom.js";
import { clock, number, words } from "./format.js";
import { outcome, subject, verb } from "./story.js";
import { changed, choose, chosen } from "./view.js";

const MOST_ROWS = 200;

const search = find("search", HTMLInputElement);
let isPaused = false;
let shownQuery = "";

search.addEventListener("input", changed);
part("filters").addEventListener("change", changed);
part("pause").addEventListener("click", () => {
  setPaused(!isPaused);
  changed();
});

/** The query for the lines that the filters pick. @returns {string} */
export function eventsQuery() {
  const query = new URLSearchParams(part("filters").querySelector(":checked")?.getAttribute("value") ?? "");
  if (chosen()) query.set("sandbox", chosen());
  query.set("search", words(search.value));
  query.set("limit", String(MOST_ROWS));
  return query.toString();
}

/** @param {Lines} lines @param {string} query The one that they answer. @param {Status} status @returns {void} */
export function showEvents({ events, missed, forgotten }, query, { replica, replicas }) {
  if (query !== shownQuery) setPaused(false);
  shownQuery = query;
  if (isPaused) return;
  const isTimeline = chosen() !== "";
  write(part("events-title"), isTimeline ? "Timeline" : "Live traffic");
  /** @type {(line: Line) => string} */
  const keyOf = (line) => `${line.serial} ${line.id} ${isTimeline}`;
  show(part("events"), events.toReversed(), keyOf, (line) => row(line, isTimeline));

  let note = events.length === 0 ? "Nothing to show yet." : "";
  if (forgotten > 0 && events.length < MOST_ROWS)
    note += " Older events are only in the audit trail: see `lazaret log`.";
  if (replicas.length > 1) note += ` Events and alerts are those of replica ${replica} alone.`;
  if (missed > 0) note += ` ${number(missed)} events came too fast for the console. The audit trail has them.`;
  write(part("events-note"), note);
}

/** @param {boolean} pauses @returns {void} */
function setPaused(pauses) {
  isPaused = pauses;
  write(part("pause"), pauses ? "Resume" : "Pause");
  part("pause").classList.toggle("primary", pauses);
  if (pauses) return;
  for (const details of part("events").querySelectorAll("details")) details.open = false;
}

/** @param {Line} line @param {boolean} isTimeline @returns {HTMLElement} */
function row(line, isTimeline) {
  const [word, tone] = verb(line);
  const [before, main, after] = subject(line);
  const step = [line.tool, line.step !== undefined && `step ${line.step}`].filter(Boolean).at(-1);
  const summary = make(
    "summary",
    "",
    make("time", "faint", clock(line.time)),
    make("span", "tag", word),
    make("code", "subject", make("span", "", before), make("b", "", main), make("span", "", after)),
    make("span", line.reason ? "error" : "faint", outcome(line)),
    make("span", "faint", isTimeline ? step : (line.task ?? line.client)),
  );
  const details = toned(tone, make("details", "row", summary));
  details.dataset.grave = String(line.kind === "alert" || line.kind === "limit");
  summary.addEventListener("click", () => {
    if (details.open) return;
    // A row that is being read must not move.
    setPaused(true);
    details.replaceChildren(summary, fields(line));
    if (line.sandbox && !isTimeline) details.append(button("", () => choose(line.sandbox), "Show its sandbox"));
    summary.focus();
  });
  return details;
}

/** @param {Line} line @returns {HTMLElement} */
function fields(line) {
  const entries = Object.entries(line).filter(([name]) => name !== "serial");
  const parts = entries.flatMap(([name, value]) => [
    make("dt", "", name === "rule_to_allow" ? "to allow it" : name),
    make("dd", "", make("code", "", typeof value === "string" ? value : JSON.stringify(value))),
  ]);
  return make("dl", "", ...parts);
}
