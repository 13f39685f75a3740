// Buttons that inhibit, allow, start and stop.

import { button } from "../../ui/actions.js";
import { badge } from "../../ui/elements.js";
import { alter } from "./changes.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @import {Defined, Kind} from "./kinds.js" */

/** @type {Record<string, [attribute: string, what: string][]>} */
const inhibits = {
  queues: [
    ["put", "puts"],
    ["get", "gets"],
  ],
  "topic-objects": [
    ["publish", "publications"],
    ["subscribe", "new subscriptions"],
  ],
};

/**
 * @param {PageContext} context
 * @param {Kind} kind
 * @param {Defined} object
 */
export const inhibitButtons = (context, kind, { name, attributes = {} }) =>
  (inhibits[kind.resource] ?? []).map(([attribute, what]) => {
    if (!(attribute in attributes)) return undefined;
    const isInhibited = attributes[attribute] === false || attributes[attribute] === "DISABLED";
    const act = async () => {
      await alter(context, kind, name, { [attribute]: isInhibited ? "ENABLED" : "DISABLED" });
      return `${name} ${isInhibited ? "allows" : "refuses"} ${what}${kind.isShared ? " on all its hosts" : ""}.`;
    };
    // The key stays the same, so that the button keeps the focus.
    return button(`${isInhibited ? "Allow" : "Inhibit"} ${what}`, act, { key: attribute });
  });

/**
 * A service that is a command has no status, and so has both buttons.
 * @param {PageContext} context
 * @param {Kind} kind
 * @param {Defined} object
 */
export function runButtons(context, kind, { name, status, attributes = {} }) {
  /** @param {"Start" | "Stop"} verb */
  const run = (verb) => async () => {
    const response = await context.request("POST", `${kind.pathOf(name)}/${verb.toLowerCase()}`);
    return response.headers.get("Ferry-Warning") ?? `${name} has been told to ${verb.toLowerCase()}.`;
  };
  if (!kind.runs || name.startsWith("SYSTEM.DEFAULT.")) return undefined;
  const isCommand = attributes.service_type === "COMMAND";
  const verb = status && !isCommand ? "Stop" : "Start";
  return [button(verb, run(verb), { key: "run" }), isCommand && button("Stop", run("Stop"))];
}

/** @param {Defined} object A listener or a service. */
export function runState({ status, attributes }) {
  if (attributes?.service_type === "COMMAND") return badge("command");
  if (!status) return badge("stopped");
  const { state } = /** @type {Schemas["RunStatus"]} */ (status);
  return badge(state.toLowerCase(), state === "RUNNING" ? "good" : "warn");
}
