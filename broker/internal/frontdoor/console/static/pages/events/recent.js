import { seesAll } from "../../api/session.js";
import { pageURL } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { card, link, note, row, spacer } from "../../ui/elements.js";
import { show } from "../../ui/live.js";
import { eventTable } from "./table.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Child} from "../../ui/dom.js" */
/** @import {Live} from "../../ui/live.js" */
/** @import {PageContext} from "../../ui/page.js" */

/**
 * A card of the latest events, for a page about something else.
 * @param {PageContext} context
 * @param {{object?: string}} [about]
 * @returns {() => Child}
 */
export function recentEvents(context, { object } = {}) {
  if (!seesAll()) return () => undefined;
  /** @type {Live<Schemas["EventPage"]>} */
  const live = context.watch((signal) => context.call("GET", "events", { query: { object, max: 8 }, signal }));
  return () =>
    card(
      "",
      row(h("h2", {}, "Recent events"), spacer, link("All events", pageURL(["events"], { object }))),
      show(live, ({ events, off }) =>
        events.length === 0 && off.length > 0
          ? note("There are none, but some kinds of event are switched off.")
          : eventTable(events, { brief: true }),
      ),
    );
}
