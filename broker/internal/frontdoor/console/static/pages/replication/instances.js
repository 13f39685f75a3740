// The instances of a replicated queue manager.

import { isAdmin } from "../../api/session.js";
import { button } from "../../ui/actions.js";
import { h } from "../../ui/dom.js";
import { badge, card, row, spacer } from "../../ui/elements.js";
import { formatNumber } from "../../ui/format.js";
import { table } from "../../ui/table.js";
import { isCutOff } from "./contact.js";
import { askToSwitchOver } from "./switchover.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Child} from "../../ui/dom.js" */
/** @import {Tone} from "../../ui/elements.js" */
/** @import {PageContext} from "../../ui/page.js" */

/** @type {Record<string, Tone>} */
const tones = { active: "good", standby: "accent", down: "bad" };

/** @param {string} role */
export const roleBadge = (role) => badge(role, tones[role] ?? "warn");

/**
 * @param {string | undefined} url
 * @param {string} [view]
 */
export const consoleLink = (url, view = "") =>
  url && /^https?:\/\//.test(url)
    ? h("a", { href: `${url}/${view}`, class: "name" }, url)
    : h("span", { class: "dim" }, "Not known yet");

/**
 * @param {PageContext} context
 * @param {Schemas["Replication"]} replication
 * @returns {Child}
 */
export function instancesCard(context, replication) {
  const { instances, active } = replication;
  const canSwitch = isAdmin() && !isCutOff() && instances.some(({ role }) => role === "standby");
  return card(
    undefined,
    row(
      h("h2", {}, `Instances of ${context.member}`),
      spacer,
      canSwitch && button("Switch over…", () => askToSwitchOver(context, replication)),
    ),
    table({
      rows: instances,
      key: ({ name }) => name,
      columns: [
        { title: "Instance", cell: ({ name }) => name },
        { title: "Role", cell: ({ role }) => (isCutOff() ? badge(`was ${role}`) : roleBadge(role)) },
        {
          title: "Lag",
          kind: "number",
          cell: ({ role, lag }) => (role === "down" || !active ? "–" : formatNumber(lag)),
        },
        { title: "Address", minor: true, cell: ({ address }) => address },
        { title: "Console", kind: "text", cell: ({ url }) => consoleLink(url) },
      ],
    }),
  );
}
