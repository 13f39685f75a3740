// Makes a standby the active instance, and finds out whether it has taken over.

import { isTemporary, messageOf } from "../../api/errors.js";
import { field, select, textOf } from "../../ui/controls.js";
import { confirmThenRun } from "../../ui/dialogs.js";
import { formatNumber } from "../../ui/format.js";
import { refreshAll } from "../../ui/live.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {PageContext} from "../../ui/page.js" */

/** How long a standby gets to take over, in milliseconds. */
const patience = 30_000;

/**
 * @param {PageContext} context
 * @param {Schemas["Replication"]} replication
 */
export function askToSwitchOver(context, { instances, active }) {
  /** @type {[string, string][]} */
  const standbys = instances
    .filter(({ role }) => role === "standby")
    .sort((a, b) => a.lag - b.lag)
    .map(({ name, lag }) => [name, lag ? `${name} (lag ${formatNumber(lag)})` : name]);
  confirmThenRun(
    {
      title: `Switch ${context.member} over`,
      text:
        `Instance ${active} becomes a standby, and applications and channels must connect again. Persistent messages are kept. ` +
        "Non-persistent messages and temporary queues are lost, and open units of work are backed out.",
      verb: "Switch over",
      fields: () => field("Instance to make active", select(standbys, { name: "to" })),
    },
    (data) => switchOver(context, textOf(data, "to")),
  );
}

/**
 * The request only begins the switchover, and its answer may be lost as the instance steps down. So the outcome is read
 * afterwards. Since the request names its instance, a repeat does no harm.
 * @param {PageContext} context
 * @param {string} to
 */
async function switchOver(context, to) {
  let lost = "";
  try {
    await context.call("POST", "replication/switchover", { query: { to }, timeout: patience });
  } catch (error) {
    if (!isTemporary(error)) throw error;
    lost = ` The request failed: ${messageOf(error)}`;
  }
  const active = await awaitActive(context, to);
  refreshAll();
  if (active === to) return `Instance ${to} of ${context.member} is active.`;
  if (active) throw new Error(`Instance ${to} has not taken over. Instance ${active} is active.${lost}`);
  throw new Error(`It is not known whether instance ${to} has taken over: no instance reports as active.${lost}`);
}

/**
 * Returns the active instance once that is the wanted one, or else what was last heard.
 * @param {PageContext} context
 * @param {string} wanted
 */
async function awaitActive(context, wanted) {
  // An instance that has stepped down does not know the user's login, which only the list of instances does not need.
  const path = context.isLocal ? "instances" : "replication";
  const deadline = Date.now() + patience;
  for (;;) {
    /** @type {{active?: string}} */
    const { active } = await context.call("GET", path, { timeout: 5000 }).catch(() => ({}));
    if (active === wanted || Date.now() > deadline) return active;
    await new Promise((resume) => setTimeout(resume, 300));
  }
}
