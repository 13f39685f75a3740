import { path } from "../../api/client.js";
import { APIError } from "../../api/errors.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {PageContext} from "../../ui/page.js" */

/**
 * @param {unknown} error
 * @param {number} status
 * @returns {error is APIError}
 */
const hasStatus = (error, status) => error instanceof APIError && error.status === status;

/** What a queue's page knows of its queue. The definition is read on its own, so that a slow member does not delay it. */
export class Subject {
  /** The user may not display the queue, but may yet put or browse. It is not asked for again, since refusals are audited. */
  isHidden = false;

  /** @param {PageContext} context */
  constructor(context) {
    this.name = context.names[0];
    this.definition = context.watch((signal) => this.#readDefinition(context, signal));
    this.totals = context.watch((signal) => this.#readTotal(context, signal));
  }

  /**
   * @param {PageContext} context
   * @param {AbortSignal} signal
   * @returns {Promise<{queue?: Schemas["Queue"], whyAbsent?: string}>}
   */
  async #readDefinition(context, signal) {
    if (this.isHidden) return {};
    try {
      return { queue: await context.call("GET", path`queues/${this.name}`, { signal }) };
    } catch (error) {
      this.isHidden = context.isLocal && hasStatus(error, 403);
      if (hasStatus(error, 404)) return { whyAbsent: error.message };
      if (this.isHidden) return {};
      throw error;
    }
  }

  /**
   * @param {PageContext} context
   * @param {AbortSignal} signal
   * @returns {Promise<{total?: Schemas["QueueTotal"]} & Pick<Schemas["QueueTotalList"], "missed" | "incomplete">>}
   */
  async #readTotal(context, signal) {
    try {
      /** @type {Schemas["QueueTotalList"]} */
      const answer = await context.call("GET", "queue-totals", { query: { name: this.name, max: 1 }, signal });
      return { ...answer, total: answer.queues.find(({ name, hosts }) => name === this.name && hosts > 0) };
    } catch (error) {
      if (error instanceof APIError && error.isTooOld) return {};
      throw error;
    }
  }

  /** The definition on the page's queue manager. */
  get queue() {
    return this.definition.value?.queue;
  }

  /** The sum of the instances, if it is a cluster queue. */
  get total() {
    return this.totals.value?.total;
  }

  get type() {
    return (this.queue ?? this.total)?.type;
  }

  get isInCluster() {
    return Boolean(this.total || this.queue?.attributes.cluster || this.queue?.attributes.cluster_namelist);
  }

  get mayHaveMessages() {
    return this.type !== "remote" && this.type !== "model" && this.queue?.attributes.target_type !== "TOPIC";
  }
}
