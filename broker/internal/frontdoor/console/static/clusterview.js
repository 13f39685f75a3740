import { call } from "./api.js";
import { Series } from "./charts.js";

/** @import {Channel, Cluster, Member, Status} from "./types.js" */
/** @import {Way} from "./map.js" */

/** Of a larger cluster, only so many members are asked for their channels. */
export const mostAsked = 24;

const sending = ["SDR", "SVR", "CLUSSDR"];

/** Gathers what one queue manager and the members of its clusters say of themselves. */
export class Survey {
  /** The latest from each, by name. @type {Map<string, Status>} */
  #heard = new Map();
  /** Those that have not answered yet, and must not hold up the rest. @type {Set<string>} */
  #awaited = new Set();
  /** @type {Map<string, Series>} */
  #rates = new Map();

  /** @param {AbortSignal} signal */
  async take(signal) {
    /** @type {Status} */
    const own = await call("GET", "status", { signal });
    this.#hear(own);
    const others = own.clusters.flatMap(cluster => this.#fullest(cluster).members)
      .filter(member => member.liveness === "up" && member.name !== own.name)
      .sort((a, b) => a.role.localeCompare(b.role));
    const asked = [...new Set(others.map(member => member.name))].slice(0, mostAsked);
    for (const name of this.#heard.keys()) {
      if (name !== own.name && !asked.includes(name)) this.#heard.delete(name);
    }
    await Promise.race([Promise.all(asked.map(name => this.#ask(name))), new Promise(resolve => setTimeout(resolve, 700))]);
    signal.throwIfAborted();
    const clusters = own.clusters.map(cluster => this.#fullest(cluster));
    return { own, clusters, ways: this.#ways(clusters.flatMap(cluster => cluster.members)) };
  }

  /** @param {string} member */
  async #ask(member) {
    if (this.#awaited.has(member)) return;
    this.#awaited.add(member);
    await call("GET", "status", { member }).then(status => this.#hear(/** @type {Status} */ (status)), () => this.#heard.delete(member));
    this.#awaited.delete(member);
  }

  /** @param {Status} status */
  #hear(status) {
    this.#heard.set(status.name, status);
    for (const channel of status.channels) this.#rate(status.name, channel).addRate(channel.messages);
  }

  /** @param {string} qmgr @param {Channel} channel */
  #rate(qmgr, channel) {
    const key = `${qmgr} ${channel.name} ${channel.type} ${channel.partner}`, series = this.#rates.get(key) ?? new Series();
    this.#rates.set(key, series);
    return series;
  }

  /** A partial repository knows only some members, so a full one's view is better. @param {Cluster} cluster */
  #fullest(cluster) {
    if (cluster.raft) return cluster;
    return [...this.#heard.values()].flatMap(status => status.clusters).find(other => other.name === cluster.name && other.raft) ?? cluster;
  }

  /** Each channel once: as its sender sees it or, if that is not asked, as its receiver does. @param {Member[]} members */
  #ways(members) {
    return [...this.#heard.values()].flatMap(status => status.channels.flatMap(channel => {
      const partner = channel.partner ?? members.find(member => member.receivers.some(receiver => receiver.channel === channel.name))?.name ?? "";
      const sends = sending.includes(channel.type);
      if (!sends && (partner === "" || this.#heard.has(partner))) return [];
      const stuck = ["RETRYING", "STOPPED", "PAUSED"].includes(channel.state);
      return [/** @type {Way & {error: string}} */ ({
        from: sends ? status.name : partner, to: sends ? partner : status.name, name: channel.name, state: channel.state,
        tone: stuck ? "bad" : channel.state === "RUNNING" ? "good" : "dim",
        rate: this.#rate(status.name, channel).latest, waiting: channel.waiting, error: stuck && channel.last_error || "",
      })];
    })).sort((a, b) => Number(b.tone === "bad") - Number(a.tone === "bad") || a.from.localeCompare(b.from) || a.name.localeCompare(b.name));
  }
}
