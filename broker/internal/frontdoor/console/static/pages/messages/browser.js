// A queue's messages. The list is read again only when the user asks or acts, or while it is empty, so it does not move
// under the reader.

import { isAdmin } from "../../api/session.js";
import { button } from "../../ui/actions.js";
import { withQuery } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { badge, linkButton, note, row, spacer, stack } from "../../ui/elements.js";
import { formatTimeOfDay } from "../../ui/format.js";
import { show } from "../../ui/live.js";
import { messageActions } from "./actions.js";
import { hostLinks, instancesChoice } from "./elsewhere.js";
import { findForm, isSearching } from "./find.js";
import { hasChanged, readHolder, readListing } from "./listing.js";
import { mayChange } from "./rights.js";
import { messageTable } from "./rows.js";
import { countUnexplained, hasMore, headline, isClusterInstance, isOfOneQueue, remarks } from "./summary.js";
import { isInhibited, whyMissed, whyRefused } from "./unshown.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Child} from "../../ui/dom.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @import {Listing} from "./listing.js" */

/**
 * The messages of the queue that the page is about, with their search and actions.
 * @param {PageContext} context
 * @param {string} name
 * @returns {Browser["view"]}
 */
export function messageBrowser(context, name) {
  const browser = new Browser(context, name);
  return (queue, instances) => browser.view(queue, instances);
}

class Browser {
  /** @type {Set<string | undefined>} */
  #selected = new Set();
  /**
   * For each cursor, that of the page before. A cursor leads only forwards.
   * @type {Map<string, string>}
   */
  #previous = new Map();
  #hasChanged = false;

  /**
   * @param {PageContext} context
   * @param {string} name
   */
  constructor(context, name) {
    this.context = context;
    this.name = name;
    this.listing = context.watch((signal) => this.#read(signal), {
      pause: Infinity,
      parameters: ["find", "for", "after", "instances"],
    });
    this.state = context.watch((signal) => this.#noticeChange(signal));
    this.find = findForm(() => this.listing.restart());
  }

  /** @param {AbortSignal} signal */
  async #read(signal) {
    const listing = await readListing(this.context, this.name, signal);
    if (listing.messages.length > 0) this.#previous.set(listing.cursor, listing.after);
    this.#selected = new Set(listing.messages.map((m) => m.stored_id).filter((id) => this.#selected.has(id)));
    this.#hasChanged = false;
    return listing;
  }

  /** @param {AbortSignal} signal */
  async #noticeChange(signal) {
    const shown = this.listing.value;
    const queue = await readHolder(this.context, this.name, signal);
    // A state that was asked for before the list came may be the older of the two.
    if (shown !== this.listing.value) return true;
    this.#hasChanged = shown !== undefined && hasChanged(shown.queue, queue);
    // An empty list cannot move, so it keeps itself up to date. A search may take long, and so does not.
    const isUnsure = this.#hasChanged || !shown || !isOfOneQueue(shown) || countUnexplained(shown) > 0;
    const isBlank = shown ? shown.messages.length === 0 : isInhibited(this.listing.error);
    if (isUnsure && isBlank && !isSearching()) this.listing.refresh();
    return true;
  }

  /**
   * @param {Schemas["Queue"] | undefined} queue The definition on this member.
   * @param {Schemas["QueueInstance"][]} [instances] Those of a cluster queue, if their figures are current.
   * @returns {Child}
   */
  view(queue, instances = []) {
    const hosts = hostLinks(this.name, this.context.member, instances);
    const refusal = this.listing.value ? undefined : whyRefused(this.listing.error, this.name);
    if (refusal) return stack(note(refusal), instances.length > 0 && row(hosts));
    return stack(
      this.find(),
      (isClusterInstance(queue) || instances.length > 0) && row(isClusterInstance(queue) && instancesChoice(), hosts),
      show(this.listing, (listing) => this.#page(listing)),
    );
  }

  /** @param {Listing} listing */
  #page(listing) {
    const { messages, missed = [] } = listing;
    const isExclusive = listing.queue?.status?.exclusive;
    const mayAct = mayChange(this.context) && messages.some((m) => m.stored_id) && (isAdmin() || !isExclusive);
    const chosen = messages.filter((m) => this.#selected.has(m.stored_id));
    const whenGone = () => this.#selected.clear();
    return [
      row(
        h("b", { role: "status" }, headline(listing)),
        h("span", { class: "dim" }, `Read at ${formatTimeOfDay(this.listing.readAt)}.`),
        this.#hasChanged && badge("The queue has changed since", "warn"),
        Boolean(this.state.error) && badge("Changes cannot be checked for", "warn"),
        button("Read again", () => this.listing.refresh()),
        spacer,
        mayAct && [
          h("span", { class: "dim" }, `${chosen.length} selected`),
          messageActions({ context: this.context, queue: this.name, messages: chosen, whenGone }),
        ],
      ),
      missed.map((host) => h("p", { class: "warn" }, whyMissed(this.name, host))),
      remarks(listing),
      messages.length > 0 && messageTable(this.name, messages, mayAct ? this.#selected : undefined),
      this.#pager(listing),
    ];
  }

  /** @param {Listing} listing */
  #pager(listing) {
    const { after, cursor } = listing;
    const previous = this.#previous.get(after);
    const toPage = (/** @type {string} */ text, /** @type {string} */ after) => linkButton(text, withQuery({ after }));
    return (
      (after || hasMore(listing)) &&
      row(
        spacer,
        after && toPage("First page", ""),
        after && previous !== undefined && toPage("Previous page", previous),
        hasMore(listing) && toPage("Next page", cursor),
      )
    );
  }
}
