import { path } from "../../api/client.js";
import { isAdmin } from "../../api/session.js";
import { button } from "../../ui/actions.js";
import { confirmThenRun } from "../../ui/dialogs.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {PageContext} from "../../ui/page.js" */

/**
 * @param {PageContext} context
 * @param {Schemas["Queue"]} queue
 */
function askToClear(context, { name, attributes }) {
  const text = [
    `Every message that is on it at that moment is deleted for good, even one that this page has not shown. `,
    Boolean(attributes.cluster || attributes.cluster_namelist) && "Its instances on other members keep theirs.",
  ];
  confirmThenRun({ title: `Clear ${name} on ${context.member}?`, text, verb: "Clear", name }, async () => {
    await context.call("POST", path`queues/${name}/clear`);
    return `${name} on ${context.member} is cleared.`;
  });
}

/**
 * @param {PageContext} context
 * @param {Schemas["Queue"]} queue
 */
export const clearButton = (context, queue) =>
  isAdmin() && queue.type === "local" && button("Clear", () => askToClear(context, queue), { class: "danger" });
