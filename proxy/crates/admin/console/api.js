// Calls to the admin API. The token is no cookie, so the browser never sends it unasked.

const KEY = "lazaret-token";
const TIMEOUT_MS = 10_000;

/** An answer that is not a success. */
export class Problem extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @returns {boolean} */
export function hasToken() {
  return sessionStorage.getItem(KEY) !== null;
}

/** Keeps the token for this tab, or forgets it. @param {string | null} token @returns {void} */
export function setToken(token) {
  if (token === null) sessionStorage.removeItem(KEY);
  // What a header cannot hold is no token either, and should be refused like any wrong one.
  else sessionStorage.setItem(KEY, token.trim().replace(/[^!-~]/g, "?"));
}

/**
 * A GET, or with a body a POST, or a DELETE.
 * @template T
 * @param {string} path Below `/v1/`.
 * @param {object | "DELETE"} [body]
 * @returns {Promise<T>}
 */
export async function call(path, body) {
  const response = await fetch(`v1/${path}`, {
    headers: { authorization: `Bearer ${sessionStorage.getItem(KEY)}` },
    signal: AbortSignal.timeout(TIMEOUT_MS),
    ...(body === "DELETE" ? { method: body } : body && { method: "POST", body: JSON.stringify(body) }),
  });
  if (response.ok) return response.json();
  const problem = await response.json().catch(() => null);
  throw new Problem(response.status, problem?.error?.message ?? `Status ${response.status}`);
}
