import { button, confirmThenRun, poll } from "./actions.js";
import { call, isAdmin, pageURL, session } from "./api.js";
import { badge, card, formatAge, formatNumber, h, link, note, plural, render, table, tiles } from "./dom.js";
import { drawMap } from "./map.js";
import { askMemberLogin } from "./memberlogin.js";
import { ClusterView, maxAsked } from "./clusterview.js";

/** @import {Cluster, Diagnosis, Member, Status, PageContext} from "./types.js" */
/** @import {MapNode, MapChannel} from "./map.js" */

/** @type {Record<string, string>} */
const instanceTones = { active: "good", standby: "good", down: "bad" };

/** @param {PageContext} context */
export function overview({ main, signal }) {
  const [title, figures, maps, findings, details] = ["row", "", "stack", "card", "stack"].map((className) =>
    h("div", { class: className }),
  );
  main.append(title, figures, h("div", { class: "split" }, maps, findings), details);
  const summary = h("span");
  render(findings, h("h2", {}, "Doctor"), note("Examining…"));

  const examine = poll(5000, signal, async (signal) => {
    /** @type {Diagnosis} */
    const diagnosis = await call("GET", "doctor", { signal });
    const found = diagnosis.findings;
    render(summary, found.length ? badge(plural(found.length, "problem"), "warn") : badge("All is well", "good"));
    render(
      findings,
      h("h2", {}, "Doctor"),
      found.length === 0 && note(`Nothing is wrong on ${plural(diagnosis.examined.length, "queue manager")}.`),
      h(
        "ul",
        { class: "findings" },
        ...found.map((finding) => h("li", {}, h("b", {}, finding.qmgrs.join(", ")), h("p", {}, finding.text))),
      ),
    );
  });

  const view = new ClusterView();
  const heading = h("h1");
  const since = h("span", { class: "dim" });
  title.append(heading, summary, since);
  const refresh = poll(2000, signal, async (signal) => {
    const { own, clusters, channels, wantingLogin } = await view.refresh(signal);
    const members = [
      ...new Map(clusters.flatMap((cluster) => cluster.members).map((member) => [member.qmid, member])).values(),
    ];
    render(heading, own.name);
    render(since, `up for ${formatAge((Date.now() - Date.parse(own.started)) / 1000)}`);
    render(figures, summaryTiles(own, members, channels));
    render(
      maps,
      wantingLogin.length > 0 && loginsCard(wantingLogin),
      ...(clusters.length ? clusters : [undefined]).map((cluster) =>
        mapCard(own, cluster, channels, members, maps.clientWidth - 34),
      ),
    );
    render(
      details,
      own.drift.length > 0 &&
        card("Differences from the configuration file", ...own.drift.map((line) => h("p", {}, line))),
      !!own.replication && card("Instances", instanceTable(own.replication.instances)),
      ...clusters.map((cluster) =>
        card(
          `Members of ${cluster.name}`,
          memberTable(cluster, () => Promise.all([refresh(), examine()])),
        ),
      ),
      card("Channels", channelTable(channels)),
    );
  });
}

/** @param {string[]} members Those that want a login of their own. */
const loginsCard = (members) =>
  card(
    "This page is incomplete",
    note(
      "These members want a login of their own, so their channels are missing, as are the members that only they know. " +
        "A full repository's console needs no such logins.",
    ),
    h(
      "div",
      { class: "row" },
      ...members.map((name) => button(`Log in to ${name}`, () => askMemberLogin(name, session.login.user, "action"))),
    ),
  );

/**
 * @param {Status} own
 * @param {Member[]} members
 * @param {MapChannel[]} channels
 */
function summaryTiles(own, members, channels) {
  const up = members.filter((member) => member.liveness === "up").length;
  const blocked = channels.filter((channel) => channel.tone === "bad").length;
  const waiting = channels.reduce((sum, channel) => sum + channel.waiting, 0);
  return tiles([
    ["Members up", members.length ? `${up} of ${members.length}` : "no cluster", up < members.length ? "bad" : ""],
    ["Channels in trouble", `${blocked} of ${channels.length}`, blocked ? "bad" : ""],
    ["Waiting for channels", formatNumber(waiting), blocked && waiting ? "warn" : ""],
    ["Crossing channels", `${formatNumber(channels.reduce((sum, channel) => sum + channel.rate, 0))}/s`],
    [`Messages on ${own.name}`, link(formatNumber(own.messages), pageURL("queues"))],
  ]);
}

/**
 * @param {Status} own
 * @param {Cluster | undefined} cluster
 * @param {MapChannel[]} channels
 * @param {Member[]} members
 * @param {number} width
 */
const mapCard = (own, cluster, channels, members, width) =>
  card(
    cluster ? `Cluster ${cluster.name}` : "This queue manager and its partners",
    cluster?.raft?.quorum === false &&
      h(
        "p",
        { class: "bad" },
        "The full repositories have no quorum: shared definitions cannot change, and messages still flow.",
      ),
    drawMap(nodesOf(own, cluster, channels, members), channels, width),
    members.length > maxAsked + 1 && note(`Channels are shown for ${maxAsked + 1} of the members.`),
  );

/** @param {import("./types.js").Instance[]} instances */
const instanceTable = (instances) =>
  table(instances, "", [
    ["Instance", (instance) => instance.name],
    ["Address", (instance) => instance.address, "wide"],
    ["Role", (instance) => badge(instance.role, instanceTones[instance.role] ?? "warn")],
    ["Lag", (instance) => formatNumber(instance.lag), "number"],
  ]);

/** @param {(MapChannel & {error: string})[]} channels */
const channelTable = (channels) =>
  table(channels, "No channel has started.", [
    ["Channel", (channel) => channel.name],
    ["From", (channel) => channel.from, "wide"],
    ["To", (channel) => channel.to, "wide"],
    [
      "State",
      (channel) => [
        badge(channel.state.toLowerCase(), channel.tone),
        channel.error && h("p", { class: "dim wide" }, channel.error),
      ],
    ],
    ["Rate", (channel) => `${formatNumber(channel.rate)}/s`, "number"],
    ["Waiting", (channel) => formatNumber(channel.waiting), "number"],
  ]);

/**
 * @param {Member} member
 * @returns {[state: string, tone: string]}
 */
function stateOf(member) {
  if (member.liveness !== "up") return [member.liveness === "down" ? "lost" : "not heard of", "bad"];
  if (member.draining || member.suspended) return [member.draining ? "draining" : "suspended", "warn"];
  return ["", "accent"];
}

/**
 * @param {Cluster} cluster
 * @param {Member} member
 */
const roleOf = (cluster, member) => (cluster.raft?.leader === member.name ? "★ full, leader" : member.role);

/**
 * @param {Status} own
 * @param {Cluster | undefined} cluster
 * @param {MapChannel[]} channels
 * @param {Member[]} allMembers
 * @returns {MapNode[]}
 */
function nodesOf(own, cluster, channels, allMembers) {
  /** @type {MapNode[]} */
  const nodes =
    cluster?.members
      .toSorted((a, b) => a.role.localeCompare(b.role) || a.name.localeCompare(b.name))
      .map((member) => {
        const [state, tone] = stateOf(member);
        return { name: member.name, kind: roleOf(cluster, member), state, tone, className: member.role };
      }) ?? [];
  if (!nodes.some((node) => node.name === own.name))
    nodes.push({ name: own.name, kind: "this one", state: "", tone: "accent", className: "" });
  const inside = new Set(nodes.map((node) => node.name));
  const elsewhere = new Set(allMembers.map((member) => member.name));
  const partners = channels
    .filter((channel) => inside.has(channel.from) || inside.has(channel.to))
    .flatMap((channel) => [channel.from, channel.to]);
  return [
    ...nodes,
    ...[...new Set(partners)]
      .filter((name) => name && !inside.has(name) && !elsewhere.has(name))
      .sort()
      .map((name) => ({ name, kind: cluster ? "outside" : "partner", state: "", tone: "dim", className: "outside" })),
  ];
}

/**
 * @param {Cluster} cluster
 * @param {() => unknown} refresh
 */
function memberTable(cluster, refresh) {
  /**
   * @param {Member} member
   * @param {string} verb
   * @param {string} text
   * @param {string} outcome
   */
  const action = (member, verb, text, outcome) => {
    const irreversible = verb === "Force-remove";
    return button(
      verb,
      () =>
        confirmThenRun(
          { title: `${verb} ${member.name}?`, text, verb, type: irreversible ? member.name : undefined },
          async () => {
            await call(
              "POST",
              `clusters/${encodeURIComponent(cluster.name)}/members/${encodeURIComponent(member.qmid)}/${verb.toLowerCase()}`,
              { member: "" },
            );
            refresh();
            return `${member.name} ${outcome}.`;
          },
        ),
      { "aria-label": `${verb} ${member.name}`, class: irreversible ? "danger" : undefined },
    );
  };
  return table(cluster.members, "It has not joined yet.", [
    ["Member", (member) => link(member.name, pageURL("queues", "", { on: member.name }))],
    ["Repository", (member) => roleOf(cluster, member), "wide"],
    ["Address", (member) => member.receivers[0]?.connection_name, "wide"],
    ["State", (member) => (stateOf(member)[0] ? badge(...stateOf(member)) : badge("up", "good"))],
    [
      "Actions",
      (member) =>
        isAdmin() && [
          member.liveness === "up" &&
            (member.suspended
              ? action(member, "Resume", "The cluster will send it messages again.", "is resumed")
              : action(
                  member,
                  "Suspend",
                  "The cluster will send messages to other instances, wherever there are any. Nothing is lost.",
                  "is suspended",
                )),
          action(
            member,
            "Force-remove",
            "This is for a member that is lost for good. Its queues leave the cluster, and messages that only it could take become dead letters. " +
              "Those on its disk stay there. If it is running, use ferry leave instead.",
            "is removed",
          ),
        ],
      "number",
    ],
  ]);
}
