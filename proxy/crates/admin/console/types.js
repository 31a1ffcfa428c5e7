// The shapes in openapi.yaml, for the type checker. This file is not served.

/**
 * @typedef {object} Status
 * @property {string} version
 * @property {string} time
 * @property {{version: string, tasks: string[]}} policy
 * @property {boolean} policy_stale
 * @property {string | null} unready
 * @property {{exit: number | null} | null} ended
 * @property {string | null} replica
 * @property {{name: string, policy_version: string}[]} replicas
 * @property {number} open
 * @property {boolean | null} valkey_up
 * @property {string} actor
 * @property {string[]} may
 */

/**
 * @typedef {object} Identity
 * @property {"process" | "token" | "listener" | "network" | "service_account"} by
 * @property {string} [caller]
 * @property {string} [address]
 * @property {string} [namespace]
 * @property {string} [name]
 * @property {string | null} [pod]
 */

/**
 * @typedef {object} Sandbox
 * @property {string} id
 * @property {string} task
 * @property {Identity} identity
 * @property {Record<string, string>} params
 * @property {Record<string, string>} labels
 * @property {number} refused
 * @property {number} alerts
 * @property {string | null} expires
 * @property {string | null} last_seen
 * @property {number} connections
 * @property {number} open
 * @property {number} requests
 * @property {number} uploaded
 * @property {number | null} upload_limit
 * @property {number} tokens
 * @property {number | null} token_limit
 * @property {number} cost_usd
 * @property {number | null} spend_limit_usd
 * @property {{time: string, why: string} | null} revoked
 */

/**
 * @typedef {object} Question
 * @property {string} id
 * @property {boolean} [can_save]
 * @property {string} time
 * @property {string} task
 * @property {string} sandbox
 * @property {string | null} tool
 * @property {boolean} held
 * @property {string} method
 * @property {string} url
 * @property {string} [action_summary]
 * @property {string} rule
 * @property {string | null} expires
 */

/**
 * @typedef {object} Line
 * @property {number} serial
 * @property {string} time
 * @property {string} id
 * @property {string} kind
 * @property {"allow" | "deny"} verdict
 * @property {string} [task]
 * @property {string} [sandbox]
 * @property {string} [tool]
 * @property {number} [step]
 * @property {string} [client]
 * @property {string} [method]
 * @property {string} [scheme]
 * @property {string} [user]
 * @property {string} [host]
 * @property {number} [port]
 * @property {string} [path]
 * @property {boolean} [websocket]
 * @property {string} [action_summary]
 * @property {string} [model]
 * @property {number} [tokens_in]
 * @property {number} [tokens_out]
 * @property {number} [cost_usd]
 * @property {string[]} [command]
 * @property {string} [limit]
 * @property {string} [signal]
 * @property {string} [action]
 * @property {boolean} [observed]
 * @property {string} [reason]
 * @property {string} [detail]
 * @property {string[]} [secrets]
 * @property {number} [status]
 * @property {number} [exit]
 * @property {string[]} [review]
 * @property {number} [bytes_up]
 * @property {number} [duration_ms]
 * @property {number} [count]
 */

/**
 * @typedef {object} Traffic
 * @property {string} until
 * @property {number[]} allowed
 * @property {number[]} refused
 * @property {Record<"allowed" | "refused" | "alerts" | "bytes_up" | "bytes_down", number>} total
 */

/**
 * @typedef {object} Revocation
 * @property {string} id
 * @property {string} time
 * @property {string} why
 * @property {string} [sandbox]
 * @property {string} [task]
 * @property {string[]} [tasks]
 * @property {Record<string, string>} [params]
 * @property {Record<string, string>} [labels]
 */

/** @typedef {{params?: Record<string, string>, labels?: Record<string, string>}} Attributes */
/** @typedef {{revocations: Revocation[], total: number}} Revocations */
/** @typedef {{events: Line[], missed: number, forgotten: number}} Lines */
/** @typedef {{sandboxes: Sandbox[], total: number}} Sandboxes */
/** @typedef {{questions: Question[], total: number}} Questions */
/** @typedef {"good" | "bad" | "warn" | "info" | "plain"} Tone */

export {};
