// The kinds of object, and where the API and the console have each.

import { path } from "../../api/client.js";
import { pageURL, parameter } from "../../ui/address.js";
import { typeNames as channelTypes } from "../channels/kinds.js";

/** @import {Query} from "../../ui/address.js" */
/** @import {Schemas} from "../../api/types.js" */

/**
 * Any kind's object, as the API describes it.
 * @typedef {{name: string, type?: string, attributes?: Record<string, unknown>, status?: unknown, durable?: boolean}
 *   & Pick<Schemas["Object"], "etag" | "automatic" | "in_file" | "shared_in" | "warnings" | "altered">
 *   & Partial<Pick<Schemas["SharedDefinition"], "hosts" | "deleted" | "problem" | "instance" | "version" | "updated" | "author">>
 * } Defined
 */

/** @type {Record<string, string>} */
const sharedQueueTypes = { local: "local", alias: "alias", remote: "remote" };
const queueTypes = { ...sharedQueueTypes, model: "model" };

/**
 * @typedef {object} Traits
 * @property {string} title
 * @property {string} noun
 * @property {Record<string, string>} [types] The words for each type. A new object has the first.
 * @property {string} [shares] For a shared definition, the kind of its instances.
 * @property {boolean} [hasPage] Each object has a page at #/KIND/NAME.
 * @property {boolean} [runs] It can be started and stopped here.
 */

/** @type {Record<string, Traits>} */
export const kinds = {
  queues: { title: "Queues", noun: "queue", types: queueTypes, hasPage: true },
  channels: { title: "Channels", noun: "channel", types: channelTypes, hasPage: true },
  "topic-objects": { title: "Topic objects", noun: "topic object" },
  subscriptions: { title: "Subscriptions", noun: "subscription" },
  "shared-queues": { title: "Shared queues", noun: "shared queue", types: sharedQueueTypes, shares: "queues" },
  "shared-topics": { title: "Shared topics", noun: "shared topic", shares: "topic-objects" },
  listeners: { title: "Listeners", noun: "listener", runs: true },
  services: { title: "Services", noun: "service", runs: true },
  processes: { title: "Processes", noun: "process definition" },
  namelists: { title: "Namelists", noun: "namelist" },
  "client-channels": { title: "Client channels", noun: "client channel" },
  comminfos: { title: "Multicast groups", noun: "multicast group" },
  authinfos: { title: "Authentication", noun: "authentication object" },
  qmgr: { title: "Queue manager", noun: "queue manager" },
};

export class Kind {
  /**
   * @param {string} id A key of `kinds`.
   * @param {string} [cluster] That of a shared definition.
   */
  constructor(id, cluster = "") {
    const { title, noun, types, shares, hasPage, runs } = kinds[id];
    this.id = id;
    this.title = title;
    this.noun = noun;
    this.types = types;
    this.hasPage = Boolean(hasPage);
    this.runs = Boolean(runs);
    this.isShared = Boolean(shares);
    this.cluster = shares ? cluster : "";
    /** The kind whose attribute table it has. */
    this.resource = shares ?? id;
    /** The field of a list's answer that has the rows. */
    this.field = id.replace("shared-", "").replace("-", "_");
  }

  /** Returns the kind of the shared definition that an instance follows. @param {string} cluster */
  sharedIn(cluster) {
    return new Kind(this.id === "queues" ? "shared-queues" : "shared-topics", cluster);
  }

  get listPath() {
    return this.isShared ? path`clusters/${this.cluster}/definitions/${this.field}` : this.id;
  }

  /** @param {string} name */
  pathOf(name) {
    return this.id === "qmgr" ? this.id : this.listPath + path`/${name}`;
  }

  /** @param {Query} [query] */
  listURL(query) {
    return pageURL(["objects", this.id], { cluster: this.cluster, ...query });
  }

  /** @param {string} name */
  formURL(name) {
    return pageURL(this.id === "qmgr" ? ["objects", this.id] : ["objects", this.id, name], { cluster: this.cluster });
  }

  /** Returns the address at which an object is best seen. @param {string} name */
  homeURL(name) {
    return this.hasPage ? pageURL([this.id, name]) : this.formURL(name);
  }

  /** The type that the address asks a new object to have, or else the first. */
  get typeInAddress() {
    const types = Object.keys(this.types ?? {});
    return types.find((type) => type === parameter("type")) ?? types[0];
  }

  /** Returns the type that decides an object's attributes, if the kind has several. @param {Defined} object */
  typeOf(object) {
    return this.types && object.type;
  }
}
