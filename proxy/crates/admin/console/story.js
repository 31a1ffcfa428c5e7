// What a line of the audit trail says, in the words of `lazaret log`.

/** @import { Line, Tone } from "./types.js" */

import { bytes, dollars, number, span } from "./format.js";

/** @type {Record<string, number>} */
const USUAL_PORTS = { https: 443, http: 80, postgres: 5432, ssh: 22 };

/** @param {Line} line @returns {[word: string, tone: Tone]} */
export function verb(line) {
  if (line.action === "kill") return ["killed", "bad"];
  if (line.action === "revoke") return ["revoked", "bad"];
  if (line.kind === "alert" || line.kind === "limit") return [line.kind, "warn"];
  if (line.kind === "admin") return ["admin", line.verdict === "deny" ? "bad" : "info"];
  if (line.kind === "open") return line.detail?.startsWith("waiting for") ? ["held", "warn"] : ["open", "info"];
  if (line.verdict === "deny") return [(line.status ?? 0) >= 500 ? "failed" : "refused", "bad"];
  if (line.observed) return ["observed", "warn"];
  if (line.kind === "exec") return [line.exit === undefined ? "ran" : "ended", "info"];
  return ["allowed", "good"];
}

/** @param {Line} line @returns {[before: string, main: string, after: string]} */
export function subject(line) {
  if (line.kind === "exec") {
    const [program = "", ...rest] = (line.command ?? []).map(quoted);
    return ["$ ", program, ` ${rest.join(" ")}`];
  }
  const name = line.signal ?? line.limit;
  if (name) return ["", name, ` ${line.detail ?? ""}`];
  if (!line.host) return ["", "", line.detail ?? line.action_summary ?? ""];
  const method = line.kind === "dns" ? "DNS" : line.websocket ? "WS" : (line.method ?? "CONNECT");
  const scheme = line.scheme && line.scheme !== "https" ? `${line.scheme}://` : "";
  const user = line.user ? `${line.user}@` : "";
  const port = line.port && line.port !== USUAL_PORTS[line.scheme ?? "https"] ? `:${line.port}` : "";
  const action = line.action_summary ? ` (${line.action_summary})` : "";
  return [`${method} `, scheme + user + line.host + port, (line.path ?? "") + action];
}

/** @param {Line} line @returns {string} */
export function outcome(line) {
  const { status, exit, duration_ms: ms, count } = line;
  const result = exit === undefined ? status : `exit ${exit}`;
  const took = ms !== undefined && (ms < 2000 ? `${ms} ms` : span(ms));
  const tokens = line.kind === "open" ? 0 : (line.tokens_in ?? 0) + (line.tokens_out ?? 0);
  const usage = tokens ? [`${number(tokens)} tokens`, line.cost_usd && dollars(line.cost_usd)] : [];
  const sent = (line.bytes_up ?? 0) >= 1000 && `sent ${bytes(line.bytes_up ?? 0)}`;
  const cause = exit !== undefined && line.detail;
  const changed = line.review && `changed ${line.review.join(", ")}`;
  const parts = line.reason ? [line.reason] : [...(line.secrets ?? []), ...usage, sent, result, cause, changed, took];
  return [...parts, count && `×${number(count)}`].filter(Boolean).join(" · ");
}

/** @param {string} word @returns {string} */
function quoted(word) {
  return /^[\w./:=@%+,-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
