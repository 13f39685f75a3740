// Reads a watch of the server's. Each request is answered at once and can be repeated, so a watch holds no connection, and
// a lost answer loses nothing. The server ends a watch that is not read.

import { isTemporary, messageOf, NoAnswer } from "../../api/errors.js";
import { redraw } from "../../ui/dom.js";
import { matching } from "./names.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @typedef {{number: number, message: Schemas["Message"], size: number, wasShown: boolean}} Entry */

const maxEntries = 200;
const maxCharacters = 32 << 20;
const pause = 500;
const retryPause = 2000;
const timeout = 15_000;
/** An answer that is so much overdue, in milliseconds, means that the list is not live. */
const grace = 5000;

/** The latest publications on some topics, newest first. */
export class Feed {
  /** @type {Entry[]} */
  #latest = [];
  /** @type {Entry[] | undefined} */
  #frozen;
  #stop = new AbortController();
  #answeredAt = 0;
  #lastNumber = 0;

  /** The publications since the start or the last clearing, and how many of those could not be shown. */
  count = 0;
  skipped = 0;
  /** These times are as by Date.now(), or 0. */
  startedAt = 0;
  interruptedAt = 0;
  /** Why the last request has failed. Unless `hasEnded`, it will be made again. */
  failure = "";
  hasEnded = false;

  /**
   * @param {PageContext} context
   * @param {string} topic
   * @param {string} selector
   */
  constructor(context, topic, selector) {
    this.#run(context, { ...matching(topic), selector }, AbortSignal.any([context.signal, this.#stop.signal]));
  }

  get entries() {
    return this.#frozen ?? this.#latest;
  }

  get isPaused() {
    return Boolean(this.#frozen);
  }

  get isLive() {
    return !this.hasEnded && !this.failure && Date.now() - this.#answeredAt < grace;
  }

  /** The publications that have come during the pause, and are kept. */
  get unseen() {
    return this.#latest.filter((entry) => !entry.wasShown).length;
  }

  togglePause() {
    this.#frozen = this.#frozen ? undefined : this.#latest;
    this.#markShown();
  }

  clear() {
    this.#latest = [];
    this.#frozen &&= [];
    this.count = this.skipped = this.interruptedAt = 0;
  }

  stop() {
    this.hasEnded = true;
    this.#frozen = undefined;
    this.#stop.abort();
  }

  /**
   * @param {PageContext} context
   * @param {Record<string, string | boolean | undefined>} query
   * @param {AbortSignal} signal
   */
  async #run(context, query, signal) {
    let cursor = "";
    while (!signal.aborted) {
      try {
        /** @type {Schemas["Watched"]} */
        const answer = await context.call("POST", "watch", {
          query: { ...query, cursor },
          signal,
          timeout,
          quiet: true,
        });
        cursor = answer.cursor;
        this.#add(answer);
      } catch (error) {
        if (signal.aborted) return;
        this.failure = error instanceof NoAnswer ? `${context.member} does not answer.` : messageOf(error);
        if (!isTemporary(error)) this.stop();
      }
      if (!document.hidden) redraw();
      await new Promise((resolve) => setTimeout(resolve, this.failure ? retryPause : pause));
    }
  }

  /** @param {Schemas["Watched"]} answer */
  #add({ messages, skipped, interrupted }) {
    this.failure = "";
    this.#answeredAt = Date.now();
    this.startedAt ||= Date.now();
    if (interrupted) this.interruptedAt = Date.now();
    const added = messages.map((message) => ({
      number: ++this.#lastNumber,
      message,
      size: JSON.stringify(message).length,
      wasShown: false,
    }));
    const all = [...added.reverse(), ...this.#latest];
    let size = 0;
    this.#latest = all.filter((entry, i) => (size += entry.size) <= maxCharacters && i < maxEntries);
    this.count += messages.length + skipped;
    this.skipped += skipped + all.slice(this.#latest.length).filter((entry) => !entry.wasShown).length;
    this.#markShown();
  }

  #markShown() {
    for (const entry of this.entries) entry.wasShown = true;
  }
}
