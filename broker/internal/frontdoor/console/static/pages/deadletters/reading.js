// Reads the counts, and a page of the messages that they cover.

import { apiEvents } from "../../api/client.js";
import { APIError, isTemporary } from "../../api/errors.js";
import { parameter } from "../../ui/address.js";
import { previewLength } from "../messages/content.js";
import { currentCriteria, filters } from "./filters.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @import {Criteria} from "./filters.js" */

const pageSize = 50;

/**
 * @typedef {object} Letters
 * @property {Schemas["Message"][]} rows
 * @property {string} [next] The cursor of the next page.
 * @property {unknown} [refusal] Why the messages cannot be listed, although they can be counted.
 */

/**
 * An action takes its criteria from here, and not from the address, which may have changed since.
 * @typedef {object} Reading
 * @property {Schemas["DeadLetterCounts"]} counts
 * @property {Criteria} criteria Those of the counts.
 * @property {boolean} isByID The list is narrower than the counts.
 * @property {Letters} letters
 */

/** @param {unknown} error */
export const isForbidden = (error) => error instanceof APIError && error.status === 403;

export class DeadLetterReader {
  #context;
  /**
   * A list costs the server a read of each whole message, so it is kept while it is right.
   * @type {{question: string, counts: Schemas["DeadLetterCounts"], letters: Letters, restUntil: number} | undefined}
   */
  #kept;
  /**
   * For each cursor, that of the page before.
   * @type {Map<string, string>}
   */
  previous = new Map();

  /** @param {PageContext} context */
  constructor(context) {
    this.#context = context;
    apiEvents.addEventListener("changed", () => (this.#kept = undefined), { signal: context.signal });
    this.live = context.watch((signal) => this.#read(signal), { parameters: ["queue", "cursor", ...filters] });
  }

  /**
   * @param {AbortSignal} signal
   * @returns {Promise<Reading>}
   */
  async #read(signal) {
    const { byHeader, byID } = currentCriteria();
    const cursor = parameter("cursor");
    /** @type {Schemas["DeadLetterCounts"]} */
    const counts = await this.#context.call("GET", "dead-letters/counts", {
      query: { queue: parameter("queue"), ...byHeader },
      signal,
    });
    const isByID = Object.keys(byID).length > 0;
    const query = { queue: counts.queue, ...byHeader, ...byID, cursor };
    const question = JSON.stringify(query);
    let letters = this.#keptFor(question, counts);
    if (!letters) {
      const began = Date.now();
      letters = await this.#list({ ...query, counted: isByID ? "" : counts.id }, signal);
      this.#kept = { question, counts, letters, restUntil: Date.now() + 10 * (Date.now() - began) };
    }
    if (letters.next) this.previous.set(letters.next, cursor);
    return { counts, criteria: byHeader, isByID, letters };
  }

  /**
   * While messages only arrive, a list that was slow to read is read again less often.
   * @param {string} question
   * @param {Schemas["DeadLetterCounts"]} counts
   */
  #keptFor(question, counts) {
    const kept = this.#kept;
    if (kept?.question !== question) return undefined;
    if (kept.letters.refusal) return isForbidden(kept.letters.refusal) ? kept.letters : undefined;
    const mayRest = kept.letters.next && counts.selected > kept.counts.selected && Date.now() < kept.restUntil;
    return counts.id === kept.counts.id || mayRest ? kept.letters : undefined;
  }

  /**
   * @param {Criteria} query
   * @param {AbortSignal} signal
   * @returns {Promise<Letters>}
   */
  async #list(query, signal) {
    try {
      /** @type {Schemas["Page"]} */
      const page = await this.#context.call("GET", "dead-letters", {
        query: { ...query, max: pageSize, preview: previewLength },
        signal,
      });
      return { rows: page.messages, next: page.more ? page.cursor : undefined };
    } catch (error) {
      if (!(error instanceof APIError) || isTemporary(error)) throw error;
      return { rows: [], refusal: error };
    }
  }
}
