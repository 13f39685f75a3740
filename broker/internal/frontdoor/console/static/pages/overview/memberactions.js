// Taking members out of service, and back in. The queue manager that serves the console passes each request on, and the
// member is named by its QMID, so that another of the same name is never hit.

import { call, path } from "../../api/client.js";
import { APIError } from "../../api/errors.js";
import { button } from "../../ui/actions.js";
import { go } from "../../ui/address.js";
import { checkbox } from "../../ui/controls.js";
import { confirmThenRun } from "../../ui/dialogs.js";
import { linkButton } from "../../ui/elements.js";
import { isUp } from "./members.js";

/** @import {Options} from "../../api/client.js" */
/** @import {Schemas} from "../../api/types.js" */
/** @import {Question} from "../../ui/dialogs.js" */
/** @import {Status} from "./survey.js" */
/** @import {Member} from "./members.js" */
/** @typedef {Pick<Member, "cluster" | "qmid" | "name">} Target */

const unknownObjectName = 2085;

/**
 * @param {Target} member
 * @param {string} action
 */
export const memberPath = ({ cluster, qmid }, action) => path`clusters/${cluster}/members/${qmid}/${action}`;

/**
 * @param {Target} member
 * @param {string} action
 * @param {Options["query"]} [query]
 */
const post = (member, action, query) => call("POST", memberPath(member, action), { query });

/**
 * @param {Target} member
 * @param {Question} question
 * @param {(data: FormData) => Promise<string>} act
 */
const asking = (member, question, act) =>
  button(question.verb, () => confirmThenRun(question, act), {
    "aria-label": `${question.verb} ${member.name}`,
    class: question.name && "danger",
  });

/** @param {Member} member */
export const suspensionButton = (member) => (member.suspended ? resumeButton(member) : suspendButton(member));

/** @param {Target} member */
const suspendButton = (member) =>
  asking(
    member,
    {
      title: `Suspend ${member.name} from cluster ${member.cluster}?`,
      text: "The cluster will send messages to other queue instances, wherever there are any. Those on its queues stay there.",
      verb: "Suspend",
    },
    () => post(member, "suspend").then(() => `${member.name} is suspended.`),
  );

/** @param {Member} member */
const resumeButton = (member) =>
  asking(
    member,
    {
      title: `Resume ${member.name} in cluster ${member.cluster}?`,
      text: [member.draining && "This ends its drain. ", "The cluster will send it messages again."],
      verb: "Resume",
    },
    () => post(member, "resume").then(() => `${member.name} is resumed.`),
  );

/**
 * A member is safe to stop only once it is drained in all its clusters, which only it can name.
 * @param {Member} member
 * @param {string} progressURL
 */
export function drainButton(member, progressURL) {
  if (member.draining) return linkButton("Progress", progressURL);
  const text =
    "It will be suspended from all its clusters. The messages on its cluster queues will move to other members, as will " +
    "the applications that can. None is lost or doubled. You can call the drain off, but what has moved does not come back.";
  return asking(member, { title: `Drain ${member.name}?`, text, verb: "Drain" }, async () => {
    const from = location.hash;
    /** @type {Status} */
    const status = await call("GET", "status", { member: member.qmid });
    for (const cluster of joinedClusters(status)) await post({ ...member, cluster: cluster.name }, "drain");
    if (location.hash === from) go(progressURL);
    return `${member.name} is draining.`;
  });
}

/** @param {Status} status */
export const joinedClusters = (status) => status.clusters.filter((cluster) => cluster.role !== "none");

/** @param {Target[]} drains One member, in each cluster in which it drains. */
export const callOffButton = (drains) =>
  button("Call off the drain", () =>
    confirmThenRun(
      {
        title: `Call off the drain of ${drains[0].name}?`,
        text: "It will be resumed, and the cluster will send it messages again. Those that have moved stay where they are.",
        verb: "Resume",
      },
      async () => {
        for (const member of drains) await post(member, "resume");
        return `${drains[0].name} is resumed.`;
      },
    ),
  );

/**
 * @param {Target} member
 * @param {boolean} hasUnreachable Only members that do not answer keep the drain from being safe.
 */
export function leaveButton(member, hasUnreachable) {
  const { name, cluster } = member;
  const question = {
    title: `Take ${name} out of cluster ${cluster}?`,
    text:
      "Its cluster senders will be deleted, and the cluster's name removed from its other definitions. Its queues remain as " +
      "ordinary queues. To join again, it must be defined in the cluster again.",
    verb: "Leave",
    name,
    fields: hasUnreachable
      ? () => checkbox(`Leave although members that do not answer may have messages for ${name}`, { name: "ignore" })
      : undefined,
  };
  const leave = async (/** @type {FormData} */ data) => {
    await post(member, "leave", { ignore_unreachable: data.has("ignore") });
    return `${name} has left cluster ${cluster}.`;
  };
  return button(`Leave cluster ${cluster}`, () => confirmThenRun(question, leave), { class: "danger" });
}

/**
 * Whether its cluster is listed without it. A reason code alone does not tell an unknown member from an unknown cluster.
 * @param {Target} member
 */
async function isGone({ cluster, qmid }) {
  /** @type {Schemas["MembershipList"]} */
  const { members } = await call("GET", "members");
  const listed = members.filter((member) => member.cluster === cluster);
  return listed.length > 0 && !listed.some((member) => member.qmid === qmid);
}

/** @param {Member} member */
export function removeButton(member) {
  const { name, qmid, cluster } = member;
  const text = [
    isUp(member) && `${name} is running, so it is better to drain it and let it leave. `,
    `This is for a member that is lost for good. The queues of ${qmid} leave the cluster, and waiting messages that only `,
    "it could take become dead letters. Those on its disk stay there.",
  ];
  const question = { title: `Remove ${name} from cluster ${cluster} by force?`, text, verb: "Force-remove", name };
  return asking(member, question, async () => {
    try {
      await post(member, "force-remove");
    } catch (error) {
      // An earlier request, whose answer was lost, may have removed it.
      if (!(error instanceof APIError && error.reason === unknownObjectName && (await isGone(member)))) throw error;
      return `Cluster ${cluster} has no member ${qmid} any more.`;
    }
    return `${name} is removed.`;
  });
}
