// A topic's retained publication.

import { isAdmin } from "../../api/session.js";
import { button } from "../../ui/actions.js";
import { confirmThenRun } from "../../ui/dialogs.js";
import { h } from "../../ui/dom.js";
import { card, note, row, spacer } from "../../ui/elements.js";
import { formatTime } from "../../ui/format.js";
import { show } from "../../ui/live.js";
import { bodyPreview, messageContent } from "../messages/content.js";
import { exactly, isPattern } from "./names.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Live} from "../../ui/live.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @typedef {{exists: boolean, message?: Schemas["Message"]}} Retained Only an administrator gets the message. */

/**
 * @param {PageContext} context
 * @param {string} topic
 * @param {Schemas["Message"]} message
 */
const askToClear = (context, topic, message) =>
  confirmThenRun(
    {
      title: "Clear the retained publication?",
      text:
        `New subscribers to ${topic} will not get it, here or on the other queue managers that have it. ` +
        "Copies that were delivered stay, and so does any later publication. This cannot be undone.",
      fields: () => note(message.put_time && `Published at ${formatTime(message.put_time)}: `, bodyPreview(message)),
      verb: "Clear it",
    },
    async () => {
      await context.call("DELETE", "retained", { query: { ...exactly(topic), stored_id: message.stored_id } });
      return `The retained publication on ${topic} is cleared.`;
    },
  );

/**
 * @param {PageContext} context
 * @param {string} topic
 */
export function retainedCard(context, topic) {
  /** @type {Retained} */
  let last = { exists: false };

  /** @type {Live<Retained>} */
  const live = context.watch(async (signal) => {
    const options = { query: exactly(topic), signal };
    if (!isAdmin()) {
      /** @type {Schemas["TopicList"]} */
      const { topics } = await context.call("GET", "topics", options);
      return { exists: topics.some((found) => found.retained) };
    }
    /** @type {Schemas["Page"]} */
    const { messages } = await context.call("GET", "retained", options);
    const message = messages.at(0);
    // Keeping the same object keeps the way in which the user has chosen to see its body.
    if (message?.stored_id !== last.message?.stored_id) last = { exists: Boolean(message), message };
    return last;
  });

  /** @param {Retained} retained */
  function content({ exists, message }) {
    if (message) return messageContent(message);
    return note(exists ? "A publication is retained. A reader may not read or clear it." : "There is none.");
  }

  return () => {
    if (isPattern(topic) && !live.value?.exists) return undefined;
    const message = live.current?.message;
    const clear =
      message?.stored_id &&
      button("Clear the retained publication…", () => askToClear(context, topic, message), { class: "danger" });
    return card("", row(h("h2", {}, "Retained publication"), spacer, clear), show(live, content));
  };
}
