// Decides what a map shows: a node for each queue manager, and an arrow for the channels from one to another.

import { pageURL } from "../../ui/address.js";
import { formatNumber } from "../../ui/format.js";
import { channelURL, isInTrouble, totalRate, totalWaiting } from "./channels.js";
import { maxInRing } from "./layout.js";
import { isUp, memberURL, stateOf } from "./members.js";
import { raftOf } from "./survey.js";

/** @import {Tone} from "../../ui/elements.js" */
/** @import {Channel} from "./channels.js" */
/** @import {Member} from "./members.js" */
/** @import {Picture} from "./survey.js" */

/** @typedef {{id: string, name: string, details: string[], tone: Tone, kind: string, href: string}} MapNode */
/** @typedef {{from: string, to: string, title: string, label: string[], tone: Tone, isBusy: boolean, href: string}} Arrow */
/** @typedef {{nodes: MapNode[], arrows: Arrow[], omitted: number}} Graph `omitted` counts channels. */

const maxPartners = 24;
const maxArrows = 60;

/**
 * @param {Picture} picture
 * @param {string} [cluster] Without one, the map has the queue manager and its partners.
 * @returns {Graph}
 */
export function graphOf(picture, cluster) {
  const { own, roster } = picture;
  const members = roster.members.filter((member) => member.cluster === cluster);
  const nodes = members
    .toSorted((a, b) => a.role.localeCompare(b.role))
    .map((member) => memberNode(picture, member, members.length > maxInRing));
  // Of two members with one name, the channels lead to the one that runs.
  const ids = new Map([...members, ...members.filter(isUp)].map((member) => [member.name, member.qmid]));
  if (!ids.has(own.name)) {
    ids.set(own.name, own.qmid);
    const details = [cluster ? "not a member" : "this queue manager"];
    nodes.push({ id: own.qmid, name: own.name, details, tone: "accent", kind: "", href: pageURL(["queues"]) });
  }
  const hasAnotherMap = (/** @type {Channel} */ channel) =>
    channel.cluster !== cluster && own.clusters.some(({ name }) => name === channel.cluster);
  const channels = picture.channels.filter((c) => (ids.has(c.from) || ids.has(c.to)) && !hasAnotherMap(c));
  const partners = partnerNodes(channels, ids, cluster ? "outside" : "partner");
  for (const { id } of partners) ids.set(id, id);
  const drawable = channels.filter(({ from, to }) => ids.has(from) && ids.has(to) && from !== to);
  const bundles = mostImportant([...Map.groupBy(drawable, ({ from, to }) => `${from} ${to}`).values()]);
  return {
    nodes: nodes.flatMap((node) => [node, ...partners.filter((partner) => partner.beside === node.id)]),
    arrows: bundles.map((bundle) => arrowOf(bundle, ids)),
    omitted: channels.length - bundles.flat().length,
  };
}

/**
 * @param {Picture} picture
 * @param {Member} member
 * @param {boolean} isCrowded
 * @returns {MapNode}
 */
function memberNode(picture, member, isCrowded) {
  const [state, tone] = stateOf(member, picture.silent);
  const obvious = isCrowded ? ["up", "partial"] : ["up"];
  return {
    id: member.qmid,
    name: member.name,
    details: [roleOf(picture, member), state].filter((detail) => !obvious.includes(detail)),
    tone: tone === "good" ? "accent" : tone,
    kind: member.role,
    href: memberURL(member, picture.roster.members),
  };
}

/**
 * @param {Picture} picture
 * @param {Member} member
 */
export const roleOf = (picture, member) =>
  isUp(member) && raftOf(picture, member.cluster)?.leader === member.name ? "★ full, leader" : member.role;

/**
 * Returns a node for each far end that is not a member. It leads to its channel, and is drawn beside the near end.
 * @param {Channel[]} channels Those in trouble come first, and so are not left out.
 * @param {Map<string, string>} inside
 * @param {string} detail
 * @returns {(MapNode & {beside: string | undefined})[]}
 */
function partnerNodes(channels, inside, detail) {
  const leaving = channels.filter(({ from, to }) => !inside.has(from) || !inside.has(to));
  return [...Map.groupBy(leaving, ({ from, to }) => (inside.has(from) ? to : from))]
    .slice(0, maxPartners)
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([name, [channel]]) => ({
      id: name,
      name,
      details: [channel.hasPartner ? detail : "not reached"],
      tone: channel.hasPartner ? "dim" : channel.tone,
      kind: "outside",
      beside: inside.get(channel.from) ?? inside.get(channel.to),
      href: channelURL(channel),
    }));
}

/** @param {Channel[][]} bundles */
const mostImportant = (bundles) =>
  bundles
    .sort(
      (a, b) =>
        Number(isInTrouble(b[0])) - Number(isInTrouble(a[0])) ||
        (bundles.length > maxArrows ? totalRate(b) - totalRate(a) : 0),
    )
    .slice(0, maxArrows);

/**
 * @param {Channel[]} bundle The channels from one queue manager to another, the worst first.
 * @param {Map<string, string>} ids
 * @returns {Arrow}
 */
function arrowOf(bundle, ids) {
  const [worst] = bundle;
  const [rate, waiting] = [totalRate(bundle), totalWaiting(bundle)];
  return {
    from: ids.get(worst.from) ?? "",
    to: ids.get(worst.to) ?? "",
    title: bundle.map(({ name, from, to, state }) => `${name}, from ${from} to ${to}: ${state}`).join("\n"),
    label: [
      isInTrouble(worst) ? worst.state : "",
      rate >= 0.05 ? `${formatNumber(rate)}/s` : "",
      waiting > 0 ? `${formatNumber(waiting)} waiting` : "",
    ].filter(Boolean),
    tone: worst.tone,
    isBusy: rate >= 0.05,
    href: channelURL(worst),
  };
}
