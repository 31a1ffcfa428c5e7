// The chosen sandbox: who it is, what it has used, and revoking it.

/** @import { Identity, Sandbox } from "./types.js" */

import { find, part, showFigures, write } from "./dom.js";
import { bytes, clock, dollars, number, span, values } from "./format.js";
import { showUpload } from "./sandboxes.js";
import { act, chosen } from "./view.js";

const dialog = find("confirm", HTMLDialogElement);
const why = find("why", HTMLInputElement);
/** The buttons act on the sandbox that is on the screen, which can lag behind the address. */
let shownId = "";

part("revoke").addEventListener("click", () => {
  why.value = "";
  dialog.dataset.id = shownId;
  write(part("confirm-title"), `Revoke ${shownId}?`);
  dialog.showModal();
});
part("cancel").addEventListener("click", () => dialog.close());
part("confirm-form").addEventListener("submit", (event) => {
  event.preventDefault();
  dialog.close();
  void act(`sandboxes/${dialog.dataset.id}/revoke`, { why: why.value }, "Revoked.");
});
part("reinstate").addEventListener("click", () => void act(`sandboxes/${shownId}/reinstate`, {}, "Reinstated."));

/** @param {Sandbox | null} sandbox @param {number} now The server's time. @returns {void} */
export function showDetail(sandbox, now) {
  const id = sandbox?.id ?? chosen();
  part("overview").hidden = id !== "";
  part("detail").hidden = id === "";
  if (sandbox) showKnown(sandbox, now);
  else if (id) showUnknown(id);
  // In a narrow window it lies far from whatever was clicked.
  if (id && id !== shownId) part("detail").focus();
  shownId = id;
}

/** @param {string} id @returns {void} */
function showUnknown(id) {
  write(part("detail-name"), "Sandbox");
  write(part("detail-about"), `${id} · It has ended, or is not yours to see.`);
  write(part("detail-revoked"), "");
  for (const name of ["revoke", "reinstate", "upload"]) part(name).hidden = true;
  showFigures(part("budgets"), []);
}

/** @param {Sandbox} sandbox @param {number} now @returns {void} */
function showKnown(sandbox, now) {
  const { id, revoked, expires, uploaded, upload_limit: limit } = sandbox;
  const left = expires ? Date.parse(expires) - now : null;
  const life = left !== null && (left > 0 ? `expires in ${span(left)}` : "expired");
  write(part("detail-name"), sandbox.task);
  write(part("detail-about"), [id, values(sandbox), recognised(sandbox.identity), life].filter(Boolean).join(" · "));
  write(part("detail-revoked"), revoked ? `Revoked at ${clock(revoked.time)}: ${revoked.why}` : "");
  part("revoke").hidden = revoked !== null;
  part("reinstate").hidden = revoked === null;
  showFigures(part("budgets"), [
    ["Requests", number(sandbox.requests)],
    ["Refused", number(sandbox.refused)],
    ["Alerts", number(sandbox.alerts)],
    ["Open now", number(sandbox.open)],
    ["Connections", number(sandbox.connections)],
    ["Uploaded", limit === null ? bytes(uploaded) : `${bytes(uploaded)} of ${bytes(limit)}`],
    ...modelFigures(sandbox),
  ]);
  showUpload(find("upload", HTMLMeterElement), sandbox);
}

/** @param {Sandbox} sandbox @returns {[string, string][]} */
function modelFigures({ tokens, token_limit: mostTokens, cost_usd: cost, spend_limit_usd: mostCost }) {
  if (tokens === 0 && mostTokens === null && mostCost === null) return [];
  return [
    ["Tokens", mostTokens === null ? number(tokens) : `${number(tokens)} of ${number(mostTokens)}`],
    ["Cost", mostCost === null ? dollars(cost) : `${dollars(cost)} of ${dollars(mostCost)}`],
  ];
}

/** @param {Identity} identity @returns {string} */
function recognised({ by, caller, address, namespace, name, pod }) {
  if (by === "process") return "started by Lazaret";
  if (by === "token") return "known by its token";
  if (by === "service_account") return `service account ${namespace}/${name}${pod ? `, pod ${pod}` : ""}`;
  return `calls from ${caller ?? address}`;
}
