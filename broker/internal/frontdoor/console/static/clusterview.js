import { call } from "./api.js";
import { Series } from "./charts.js";
import { lacksMemberLogin } from "./memberlogin.js";

/** @import {Channel, Cluster, Member, Status} from "./types.js" */
/** @import {MapChannel} from "./map.js" */

/** Of a larger cluster, only so many members are asked for their channels. */
export const maxAsked = 24;

const sending = ["SDR", "SVR", "CLUSSDR"];

/** Collects the status of one queue manager and of the members of its clusters. */
export class ClusterView {
  /**
   * The latest status of each, by name.
   * @type {Map<string, Status>}
   */
  #statuses = new Map();
  /**
   * Those that have not answered yet, and must not hold up the rest.
   * @type {Set<string>}
   */
  #pending = new Set();
  /** @type {Map<string, Series>} */
  #rates = new Map();

  /** @param {AbortSignal} signal */
  async refresh(signal) {
    /** @type {Status} */
    const own = await call("GET", "status", { signal });
    this.#record(own);
    const others = own.clusters
      .flatMap((cluster) => this.#bestView(cluster).members)
      .filter((member) => member.liveness === "up" && member.name !== own.name)
      .sort((a, b) => a.role.localeCompare(b.role));
    const asked = [...new Set(others.map((member) => member.name))].slice(0, maxAsked);
    for (const name of this.#statuses.keys()) {
      if (name !== own.name && !asked.includes(name)) this.#statuses.delete(name);
    }
    await Promise.race([
      Promise.all(asked.map((name) => this.#ask(name))),
      new Promise((resolve) => setTimeout(resolve, 700)),
    ]);
    signal.throwIfAborted();
    const clusters = own.clusters.map((cluster) => this.#bestView(cluster));
    const channels = this.#channels(clusters.flatMap((cluster) => cluster.members));
    return { own, clusters, channels, wantingLogin: asked.filter(lacksMemberLogin) };
  }

  /** @param {string} member */
  async #ask(member) {
    if (this.#pending.has(member)) return;
    this.#pending.add(member);
    await call("GET", "status", { member }).then(
      (status) => this.#record(/** @type {Status} */ (status)),
      () => this.#statuses.delete(member),
    );
    this.#pending.delete(member);
  }

  /** @param {Status} status */
  #record(status) {
    this.#statuses.set(status.name, status);
    for (const channel of status.channels) this.#rate(status.name, channel).addRate(channel.messages);
  }

  /**
   * @param {string} qmgr
   * @param {Channel} channel
   */
  #rate(qmgr, channel) {
    const key = `${qmgr} ${channel.name} ${channel.type} ${channel.partner}`;
    const series = this.#rates.get(key) ?? new Series();
    this.#rates.set(key, series);
    return series;
  }

  /**
   * A partial repository knows only some members, so a full one's view is better.
   * @param {Cluster} cluster
   */
  #bestView(cluster) {
    if (cluster.raft) return cluster;
    return (
      [...this.#statuses.values()]
        .flatMap((status) => status.clusters)
        .find((other) => other.name === cluster.name && other.raft) ?? cluster
    );
  }

  /**
   * Each channel once: as its sender sees it or, if that is not asked, as its receiver does.
   * @param {Member[]} members
   */
  #channels(members) {
    return [...this.#statuses.values()]
      .flatMap((status) =>
        status.channels.flatMap((channel) => {
          const partner =
            channel.partner ??
            members.find((member) => member.receivers.some((receiver) => receiver.channel === channel.name))?.name ??
            "";
          const sends = sending.includes(channel.type);
          if (!sends && (partner === "" || this.#statuses.has(partner))) return [];
          const blocked = ["RETRYING", "STOPPED", "PAUSED"].includes(channel.state);
          return [
            /** @type {MapChannel & {error: string}} */ ({
              from: sends ? status.name : partner,
              to: sends ? partner : status.name,
              name: channel.name,
              state: channel.state,
              tone: blocked ? "bad" : channel.state === "RUNNING" ? "good" : "dim",
              rate: this.#rate(status.name, channel).latest,
              waiting: channel.waiting,
              error: (blocked && channel.last_error) || "",
            }),
          ];
        }),
      )
      .sort(
        (a, b) =>
          Number(b.tone === "bad") - Number(a.tone === "bad") ||
          a.from.localeCompare(b.from) ||
          a.name.localeCompare(b.name),
      );
  }
}
