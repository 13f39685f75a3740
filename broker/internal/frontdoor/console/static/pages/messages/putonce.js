// Sends a put so that trying again never doubles it.
//
// A put's Idempotency-Key is kept in the tab's storage until its outcome is known. The next put to the same destination
// uses that key, whatever has been edited or reloaded meanwhile, so the queue manager can say whether the first arrived.

import { newKey } from "../../api/client.js";
import { APIError, isTemporary, messageOf } from "../../api/errors.js";
import { session } from "../../api/session.js";

/** @import {Schemas} from "../../api/types.js" */

/** @typedef {{key: string, sentAt: number}} Attempt */
/** @typedef {(headers: Record<string, string>) => Promise<Schemas["PutResult"]>} Send */

/**
 * @typedef {object} Outcome
 * @property {"put" | "repeated" | "differs"} kind With the last two, the earlier try had arrived and this one put nothing.
 * @property {Attempt} [earlier]
 * @property {string} [messageID]
 */

/** How long a queue manager remembers a key, in milliseconds. */
export const keyLifetime = 24 * 3600 * 1000;

export class PutOnce {
  #slot;
  isSending = false;

  /** @param {string[]} destination */
  constructor(destination) {
    this.#slot = JSON.stringify(["put", session.login.user, ...destination]);
  }

  /**
   * The try whose outcome is not known.
   * @returns {Attempt | undefined}
   */
  get inDoubt() {
    return JSON.parse(sessionStorage.getItem(this.#slot) ?? "null") ?? undefined;
  }

  /**
   * @param {Send} send
   * @returns {Promise<Outcome>}
   */
  async put(send) {
    const doubted = this.inDoubt;
    const earlier = doubted && Date.now() - doubted.sentAt < keyLifetime ? doubted : undefined;
    const attempt = earlier ?? { key: newKey(), sentAt: Date.now() };
    sessionStorage.setItem(this.#slot, JSON.stringify(attempt));
    this.isSending = true;
    try {
      const { repeated, message_ids } = await send({ "Idempotency-Key": attempt.key });
      this.#settle(attempt);
      // Without an earlier try, a repeat is the browser's own, after a broken connection.
      return { kind: repeated && earlier ? "repeated" : "put", earlier, messageID: message_ids[0] };
    } catch (error) {
      const keyWasUsed = error instanceof APIError && messageOf(error).includes("idempotency key was used");
      // The refusal of a second try says nothing about the first.
      if (keyWasUsed || (!earlier && !isTemporary(error))) this.#settle(attempt);
      if (keyWasUsed) return { kind: "differs", earlier };
      throw error;
    } finally {
      this.isSending = false;
    }
  }

  /** @param {Attempt} attempt */
  #settle({ key }) {
    if (this.inDoubt?.key === key) sessionStorage.removeItem(this.#slot);
  }
}
