// A member's drain: its progress, what it waits for, and whether the member is safe to stop.

import { apiEvents, call } from "../../api/client.js";
import { isAdmin } from "../../api/session.js";
import { pageURL } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { card, link, note, row } from "../../ui/elements.js";
import { formatNumber } from "../../ui/format.js";
import { callOffButton, drainButton, joinedClusters, leaveButton, memberPath } from "./memberactions.js";
import { nameClusters } from "./members.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Member} from "./members.js" */
/** @import {Status} from "./survey.js" */
/** @typedef {Schemas["Drain"]} Drain */
/** @typedef {{status: Status, drains: Drain[], askedAt: number}} Progress It has a drain for each cluster that has one. */

/** For so many milliseconds after it was asked for, an answer may say that a member is safe to stop. */
const maxAge = 6000;
const maxBlockers = 50;

let changedAt = 0;
apiEvents.addEventListener("changed", () => (changedAt = Date.now()));

/**
 * @param {string} member A name or a QMID.
 * @param {AbortSignal} signal
 * @returns {Promise<Progress>}
 */
export async function readProgress(member, signal) {
  const askedAt = Date.now();
  /** @type {Status} */
  const status = await call("GET", "status", { member, signal });
  /** @type {Promise<Drain>[]} */
  const reads = status.clusters
    .filter((cluster) => cluster.draining)
    .map(({ name }) => call("GET", memberPath({ ...status, cluster: name }, "drain"), { signal }));
  return { status, drains: (await Promise.all(reads)).filter((drain) => drain.draining), askedAt };
}

/**
 * @param {Member} member
 * @param {Progress} progress
 * @param {boolean} isCurrent No later read has failed.
 */
export function drainCard(member, { status, drains, askedAt }, isCurrent) {
  const start = isAdmin() && drainButton({ ...member, draining: false }, location.hash);
  if (drains.length === 0) {
    return card(
      "Drain",
      note(
        `Before you stop ${member.name}, or let it leave, a drain moves its messages and applications to other members.`,
      ),
      isAdmin() ? row(start) : note("It is not draining. Only an administrator can start a drain."),
    );
  }
  const undrained = joinedClusters(status)
    .map(({ name }) => name)
    .filter((name) => !drains.some((drain) => drain.cluster === name));
  // An answer that was asked for before a change, such as a resumption, may not show its effect.
  const isFresh = isCurrent && askedAt >= changedAt && Date.now() - askedAt < maxAge;
  return card(
    "Drain",
    headline(member.name, undrained.length === 0 && drains.every((drain) => drain.safe), isFresh),
    undrained.length > 0 && h("p", {}, `It is not draining in ${nameClusters(undrained)}.`),
    drains.map(progressOf),
    isAdmin() &&
      row(
        undrained.length > 0 && start,
        callOffButton(drains.map(({ cluster }) => ({ ...member, cluster }))),
        drains.filter(mayLeave).map(({ cluster, safe }) => leaveButton({ ...member, cluster }, !safe)),
      ),
  );
}

/** @param {Drain} drain */
const mayLeave = (drain) => drain.blockers.every((blocker) => blocker.kind === "unreachable");

/**
 * @param {string} name
 * @param {boolean} isSafe
 * @param {boolean} isFresh
 */
function headline(name, isSafe, isFresh) {
  let [text, tone] = [`Do not stop ${name} yet.`, "warn"];
  if (isSafe) [text, tone] = isFresh ? [`${name} is safe to stop.`, "good"] : [`Waiting to hear from ${name}.`, "dim"];
  return h("p", { class: `headline ${tone}`, role: "status" }, text);
}

/** @param {Drain} drain */
function progressOf({ cluster, moved, remaining, blockers, notes }) {
  const share = remaining === 0 ? 1 : moved / (moved + remaining);
  return h(
    "div",
    { key: cluster, class: "drain" },
    h(
      "p",
      {},
      `Messages in cluster ${cluster}: `,
      h("b", {}, `${formatNumber(moved)} moved, ${formatNumber(remaining)} left`),
    ),
    h("progress", { max: 1, value: share, "aria-label": `Messages moved in cluster ${cluster}` }),
    blockers.length > 0 && [
      h("h3", {}, "The drain waits for"),
      h("ul", { class: "findings" }, blockers.slice(0, maxBlockers).map(blockerItem)),
      blockers.length > maxBlockers && note(`'ferry drain' lists ${formatNumber(blockers.length - maxBlockers)} more.`),
    ],
    notes.length > 0 && [
      h("h3", {}, "A stop would still affect"),
      h(
        "ul",
        { class: "findings notes" },
        notes.slice(0, maxBlockers).map((text) => h("li", {}, h("p", {}, text))),
      ),
    ],
  );
}

/** @param {Schemas["Blocker"]} blocker */
function blockerItem(blocker) {
  const { kind, qmgr, queue, channel, text } = blocker;
  return h(
    "li",
    { key: [kind, qmgr, queue, channel].join(" "), class: kind === "unreachable" && "lost" },
    qmgr && h("b", {}, blockerLink(blocker, qmgr)),
    h("p", {}, text),
  );
}

/**
 * @param {Schemas["Blocker"]} blocker
 * @param {string} on
 */
function blockerLink({ kind, queue, channel }, on) {
  if (queue) return link(`Queue ${queue}`, pageURL(["queues", queue], { on }));
  if (channel) return link(`Channel ${channel}`, pageURL(["channels", channel], { on }));
  if (kind === "connections" || kind === "handles")
    return link(`Connections to ${on}`, pageURL(["connections"], { on }));
  if (kind === "backlog" || kind === "doubt") return link(`Channels of ${on}`, pageURL(["channels"], { on }));
  return link(`Member ${on}`, pageURL(["members", on]));
}
