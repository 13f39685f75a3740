// Collects the status of one queue manager and of the members of its clusters.

import { lacksMemberLogin } from "../../api/memberlogins.js";
import { redraw } from "../../ui/dom.js";
import { channelsOf } from "./channels.js";
import { isUp, readRoster } from "./members.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @import {Channel} from "./channels.js" */
/** @import {Member, Roster} from "./members.js" */
/** @typedef {Schemas["Status"]} Status */

/**
 * @typedef {object} Picture
 * @property {Status} own
 * @property {Roster} roster
 * @property {Map<string, Status>} statuses By name, those that are current.
 * @property {Channel[]} channels
 * @property {string[]} unknown The running members whose figures are missing, for whatever reason.
 * @property {string[]} silent Those of them that have been asked in vain.
 * @property {string[]} wantingLogin Those of them that want a login of their own.
 */

/** Of a larger cluster, only so many members are asked. */
export const maxAsked = 40;

/** A browser has six connections to a host, and members that hang must not take them all. */
const askedAtOnce = 3;
const answerTimeout = 5000;

/** A member's figures are dropped so many milliseconds after they were asked for. */
const maxAge = 10_000;

export class Survey {
  #context;
  /**
   * The latest outcome for each other member, by name. A failure has no status.
   * @type {Map<string, {status?: Status, askedAt: number}>}
   */
  #answers = new Map();
  /** @type {Set<string>} */
  #queued = new Set();
  /** @type {Set<string>} */
  #asking = new Set();

  /** @param {PageContext} context */
  constructor(context) {
    this.#context = context;
    this.live = context.watch((signal) => this.#read(signal));
  }

  /**
   * It does not wait for the other members, so that a slow one holds up nothing.
   * @param {AbortSignal} signal
   */
  async #read(signal) {
    /** @type {[Status, Roster]} */
    const [own, roster] = await Promise.all([
      this.#context.call("GET", "status", { signal }),
      readRoster(this.#context, signal),
    ]);
    const reachable = roster.members.filter((member) => !member.isForeign);
    const wanted = runningOthers(own, reachable).slice(0, maxAsked);
    for (const name of this.#answers.keys()) if (!wanted.includes(name)) this.#answers.delete(name);
    for (const name of wanted) if (!this.#asking.has(name)) this.#queued.add(name);
    this.#askQueued();
    return { own, roster };
  }

  #askQueued() {
    for (const name of this.#queued) {
      if (this.#asking.size >= askedAtOnce || this.#context.signal.aborted) return;
      this.#queued.delete(name);
      this.#ask(name);
    }
  }

  /** @param {string} member */
  async #ask(member) {
    this.#asking.add(member);
    const askedAt = Date.now();
    const options = { member, background: true, signal: this.#context.signal, timeout: answerTimeout };
    /** @type {Promise<Status>} */
    const answer = this.#context.call("GET", "status", options);
    this.#answers.set(member, { status: await answer.catch(() => undefined), askedAt });
    this.#asking.delete(member);
    this.#askQueued();
    redraw();
  }

  /**
   * @param {{own: Status, roster: Roster}} value The value of `live`.
   * @returns {Picture}
   */
  picture({ own, roster }) {
    const others = runningOthers(own, roster.members);
    const statuses = new Map([[own.name, own]]);
    for (const name of others) {
      const { status, askedAt = 0 } = this.#answers.get(name) ?? {};
      if (status && Date.now() - askedAt < maxAge) statuses.set(name, status);
    }
    const unknown = others.filter((name) => !statuses.has(name));
    const failed = unknown.filter((name) => this.#answers.has(name) && !this.#answers.get(name)?.status);
    return {
      own,
      roster,
      statuses,
      channels: channelsOf(statuses, roster.members),
      unknown,
      silent: failed.filter((name) => !lacksMemberLogin(name)),
      wantingLogin: failed.filter(lacksMemberLogin),
    };
  }
}

/**
 * Names the other members that are up, the full repositories first.
 * @param {Status} own
 * @param {Member[]} members
 */
function runningOthers(own, members) {
  const others = members.filter((member) => isUp(member) && member.name !== own.name);
  return [...new Set(others.sort((a, b) => a.role.localeCompare(b.role)).map((member) => member.name))];
}

/**
 * Returns a full repository's view of a cluster's Raft group: that of one with a quorum, if there is any.
 * @param {Picture} picture
 * @param {string} cluster
 */
export function raftOf({ statuses }, cluster) {
  const views = [...statuses.values()].flatMap(({ clusters }) => clusters.find((c) => c.name === cluster)?.raft ?? []);
  return views.find((raft) => raft.quorum) ?? views.at(0);
}
