// Sends a put so that trying again never doubles it.
//
// A put's Idempotency-Key is kept until its outcome is known. The next put to the same destination uses that key, whatever
// has been edited meanwhile, so the queue manager can say whether the first arrived. The tab's storage keeps the key
// across pages and reloads. The address takes it to another instance after a failover, where that storage is empty.

import { newKey } from "../../api/client.js";
import { APIError, isTemporary, messageOf } from "../../api/errors.js";
import { session } from "../../api/session.js";
import { go, parameter, withQuery } from "../../ui/address.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {PageContext} from "../../ui/page.js" */

/** @typedef {{key: string, sentAt: number, user: string}} Attempt */
/** @typedef {(headers: Record<string, string>) => Promise<Schemas["PutResult"]>} Send */

/**
 * @typedef {object} Outcome
 * @property {"put" | "repeated" | "differs"} kind With the last two, the earlier try had arrived and this one put nothing.
 * @property {Attempt} [earlier]
 * @property {string} [messageID]
 */

/** How long a queue manager remembers a key, in milliseconds. */
const keyLifetime = 24 * 3600 * 1000;

/**
 * Each user has keys of its own, so another's key would put the message a second time.
 * @param {Attempt} attempt
 */
export const canRepeat = ({ sentAt, user }) => user === session.login.user && Date.now() - sentAt < keyLifetime;

/** @param {Attempt} attempt */
const write = ({ key, sentAt, user }) => `${sentAt}.${key}.${user}`;

/**
 * Returns the try that a text names, unless this tab has had its answer.
 * @param {string | null} text
 * @returns {Attempt[]}
 */
function unansweredIn(text) {
  const [, sentAt, key, user] = /^(\d{1,15})\.(console-[\d-]{1,50})\.(.*)$/.exec(text ?? "") ?? [];
  return key && !sessionStorage.getItem(key) ? [{ key, sentAt: Number(sentAt), user }] : [];
}

export class PutOnce {
  #slot;
  #signal;
  isSending = false;

  /**
   * @param {PageContext} context
   * @param {string} queue It is blank for publications.
   */
  constructor(context, queue) {
    this.#slot = JSON.stringify(["put", session.login.user, context.member, queue]);
    this.#signal = context.signal;
  }

  /**
   * The try whose outcome is not known. After a second failover, the address may have a later one than the storage.
   * @returns {Attempt | undefined}
   */
  get inDoubt() {
    const attempts = [sessionStorage.getItem(this.#slot), parameter("unanswered")].flatMap(unansweredIn);
    attempts.sort((a, b) => b.sentAt - a.sentAt);
    return attempts.find(canRepeat) ?? attempts[0];
  }

  /**
   * Notes a try in both the storage and the address, since the user may leave either behind.
   * @param {Attempt} attempt
   */
  keep(attempt) {
    sessionStorage.setItem(this.#slot, write(attempt));
    this.#showInAddress(write(attempt));
  }

  /**
   * @param {Send} send
   * @returns {Promise<Outcome>}
   */
  async put(send) {
    const doubted = this.inDoubt;
    const earlier = doubted && canRepeat(doubted) ? doubted : undefined;
    const attempt = earlier ?? { key: newKey(), sentAt: Date.now(), user: session.login.user };
    this.keep(attempt);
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

  /**
   * The key is marked, since Back may lead to an address that still has it.
   * @param {Attempt} attempt
   */
  #settle(attempt) {
    sessionStorage.setItem(attempt.key, "answered");
    if (sessionStorage.getItem(this.#slot) === write(attempt)) sessionStorage.removeItem(this.#slot);
    this.#showInAddress("");
  }

  /** @param {string} unanswered */
  #showInAddress(unanswered) {
    if (!this.#signal.aborted) go(withQuery({ unanswered }), { replace: true });
  }
}
