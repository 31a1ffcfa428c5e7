// The revocations in force, of single sandboxes and of groups.

/** @import { Revocation, Revocations } from "./types.js" */

import { button, make, part, show, write } from "./dom.js";
import { clock, number, values } from "./format.js";
import { act, choose } from "./view.js";

export const REVOCATIONS_QUERY = "order=recent&limit=50";

/** @param {Revocations} listing @returns {void} */
export function showRevocations({ revocations, total }) {
  part("revocations-section").hidden = total === 0;
  show(part("revocations"), revocations, ({ id, time }) => `${id} ${time}`, card);
  write(part("revocation-count"), number(total));
  write(part("revocations-note"), total > revocations.length ? `These are the latest ${revocations.length}.` : "");
}

/** @param {Revocation} revocation @returns {HTMLElement} */
function card(revocation) {
  const { id, time, why, sandbox, task, tasks } = revocation;
  const subject = sandbox ?? `All with ${values(revocation)}${tasks ? ` in ${tasks.join(", ")}` : ""}`;
  const lift = () => void act(`revocations/${id}`, "DELETE", sandbox ? "Reinstated." : "Lifted.");
  return make(
    "article",
    "card revocation",
    make("div", "heading", make("code", "", subject), make("time", "faint", clock(time))),
    make("span", "faint", [task, why].filter(Boolean).join(" · ")),
    make(
      "footer",
      "",
      button("lift", lift, sandbox ? "Reinstate" : "Lift"),
      sandbox && button("quiet", () => choose(sandbox), "Show"),
    ),
  );
}
