// Requests that wait for an answer, and refused ones that can be granted.

/** @import { Question, Questions } from "./types.js" */

import { button, make, part, printable, show, toned, write } from "./dom.js";
import { caller, number, span } from "./format.js";
import { act } from "./view.js";

/** A sandbox decides when cards come and go, so one that has just moved under the pointer takes no click. */
const SETTLE_MS = 800;

/** @type {WeakMap<HTMLElement, {top: number, timer: number}>} */
const places = new WeakMap();

/** @param {Questions} listing @param {number} now The server's time. @returns {void} */
export function showQuestions({ questions, total }, now) {
  const cards = show(part("questions"), questions, (question) => question.id, card);
  questions.forEach((question, index) => {
    const element = cards[index];
    const time = element?.querySelector("time");
    if (!element || !time) return;
    const left = question.expires && `${span(Date.parse(question.expires) - now)} left`;
    write(time, left || `${span(now - Date.parse(question.time))} ago`);
    settle(element);
  });

  const held = questions.filter((question) => question.held).length;
  document.title = held ? `(${held}) Lazaret` : "Lazaret";
  write(toned("warn", part("question-count")), total ? number(total) : "");
  const more = total > questions.length ? `And ${number(total - questions.length)} more.` : "";
  write(part("questions-note"), total ? more : "No request needs an answer.");
}

/** @param {HTMLElement} element @returns {void} */
function settle(element) {
  const place = places.get(element);
  if (place?.top === element.offsetTop) return;
  /** @type {(disabled: boolean) => void} */
  const disable = (disabled) => {
    for (const control of element.querySelectorAll("button")) control.disabled = disabled;
  };
  disable(true);
  clearTimeout(place?.timer);
  places.set(element, { top: element.offsetTop, timer: setTimeout(disable, SETTLE_MS, false) });
}

/** @param {Question} question @returns {HTMLElement} */
function card(question) {
  const { held, method, url, tool } = question;
  const [, origin = url, rest] = /^((?:\w+:\/\/)?[^/?]*)(.*)$/s.exec(url) ?? [];
  const from = make("span", "faint", caller(question), tool && ` · ${tool}`);
  const element = make(
    "article",
    "card question",
    make("div", "heading", make("span", "tag", held ? "held" : "refused"), from, make("time", "faint")),
    make("code", "", make("b", "", `${method} ${origin}`), rest),
    ...(question.action_summary ? [make("strong", "", question.action_summary)] : []),
    ...(held ? answersToHeld(question) : answersToRefused(question)),
  );
  return toned(held ? "warn" : "bad", element);
}

/** @param {Question} question @returns {HTMLElement[]} */
function answersToHeld({ id, rule }) {
  return [
    make("p", "faint", "Held by ", make("code", "", rule)),
    make(
      "footer",
      "",
      button("primary", () => answer(id, { answer: "once" }, "Allowed once."), "Allow once"),
      button("", () => answer(id, { answer: "sandbox" }, `Allowed for this sandbox: ${rule}`), "For this sandbox"),
      button("danger", () => answer(id, { answer: "deny" }, "Denied."), "Deny"),
    ),
  ];
}

/** @param {Question} question @returns {HTMLElement[]} */
function answersToRefused({ id, rule, can_save }) {
  const input = make("textarea", "");
  input.value = printable(rule);
  input.spellcheck = false;
  input.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
  /** @type {() => void} */
  const grant = () => answer(id, { answer: "sandbox", rule: input.value }, `Granted: ${input.value}`);
  /** @type {(scope: string, done: string) => () => void} */
  const save = (scope, done) => () => answer(id, { answer: scope, rule: input.value }, `${done}: ${input.value}`);
  const saving = [
    button("", save("project", "Allowed in this project"), "This project"),
    button("", save("everywhere", "Allowed everywhere"), "Everywhere"),
    button("danger", save("never", "Denied everywhere"), "Never"),
  ];
  return [
    make("label", "faint", can_save ? "Rule to allow" : "Rule for this sandbox", input),
    make(
      "footer",
      "",
      button("", grant, can_save ? "This run" : "Grant"),
      ...(can_save ? saving : []),
      button("quiet", () => answer(id, { answer: "deny" }, "Dismissed."), "Dismiss"),
    ),
  ];
}

/** @param {string} id @param {{answer: string, rule?: string}} body @param {string} done @returns {void} */
function answer(id, body, done) {
  void act(`questions/${encodeURIComponent(id)}/answer`, body, done);
}
