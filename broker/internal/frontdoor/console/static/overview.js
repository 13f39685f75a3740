import { button, confirmed, every } from "./actions.js";
import { address, call, isAdmin } from "./api.js";
import { age, badge, card, count, counted, h, link, note, refill, table, tiles } from "./dom.js";
import { drawMap } from "./map.js";
import { mostAsked, Survey } from "./survey.js";

/** @import {Cluster, Finding, Member, Status, Visit} from "./types.js" */
/** @import {Place, Way} from "./map.js" */

/** @param {Visit} visit */
export function overview({ main, signal }) {
  const [title, figures, maps, findings, details] = ["row", "", "stack", "card", "stack"].map(className => h("div", { class: className }));
  main.append(title, figures, h("div", { class: "split" }, maps, findings), details);
  const verdict = h("span");
  refill(findings, h("h2", {}, "Doctor"), note("Examining…"));

  const examine = every(5000, signal, async signal => {
    /** @type {{examined: string[], findings: Finding[]}} */
    const diagnosis = await call("GET", "doctor", { signal });
    const found = diagnosis.findings;
    refill(verdict, found.length ? badge(counted(found.length, "problem"), "warn") : badge("All is well", "good"));
    refill(findings, h("h2", {}, "Doctor"), found.length === 0 && note(`Nothing is wrong on ${counted(diagnosis.examined.length, "queue manager")}.`),
      h("ul", { class: "findings" }, ...found.map(finding => h("li", {}, h("b", {}, finding.qmgrs.join(", ")), h("p", {}, finding.text)))));
  });

  const survey = new Survey(), heading = h("h1"), since = h("span", { class: "dim" });
  title.append(heading, verdict, since);
  const refresh = every(2000, signal, async signal => {
    const { own, clusters, ways } = await survey.take(signal);
    const members = [...new Map(clusters.flatMap(cluster => cluster.members).map(member => [member.qmid, member])).values()];
    const up = members.filter(member => member.liveness === "up").length, stuck = ways.filter(way => way.tone === "bad").length;
    const waiting = ways.reduce((sum, way) => sum + way.waiting, 0);
    refill(heading, own.name);
    refill(since, `up for ${age((Date.now() - Date.parse(own.started)) / 1000)}`);
    refill(figures, tiles([
      ["Members up", members.length ? `${up} of ${members.length}` : "no cluster", up < members.length ? "bad" : ""],
      ["Channels in trouble", `${stuck} of ${ways.length}`, stuck ? "bad" : ""],
      ["Waiting for channels", count(waiting), stuck && waiting ? "warn" : ""],
      ["Crossing channels", `${count(ways.reduce((sum, way) => sum + way.rate, 0))}/s`],
      [`Messages on ${own.name}`, link(count(own.messages), address("queues"))],
    ]));
    refill(maps, ...(clusters.length ? clusters : [undefined]).map(cluster => card(cluster ? `Cluster ${cluster.name}` : "This queue manager and its partners",
      cluster?.raft?.quorum === false && h("p", { class: "bad" }, "The full repositories have no quorum: definitions cannot change, and messages still flow."),
      drawMap(placesOf(own, cluster, ways, members), ways, maps.clientWidth - 34),
      members.length > mostAsked + 1 && note(`Channels are shown for ${mostAsked + 1} of the members.`))));
    refill(details,
      own.drift.length > 0 && card("Differences from the configuration file", ...own.drift.map(line => h("p", {}, line))),
      !!own.replication && card("Instances", table(own.replication.instances, "", [
        ["Instance", instance => instance.name], ["Address", instance => instance.address, "wide"],
        ["Role", instance => badge(instance.role, { active: "good", standby: "good", down: "bad" }[instance.role] ?? "warn")],
        ["Lag", instance => count(instance.lag), "number"],
      ])),
      ...clusters.map(cluster => card(`Members of ${cluster.name}`, memberTable(cluster, () => Promise.all([refresh(), examine()])))),
      card("Channels", table(ways, "No channel has started.", [
        ["Channel", way => way.name], ["From", way => way.from, "wide"], ["To", way => way.to, "wide"],
        ["State", way => [badge(way.state.toLowerCase(), way.tone), way.error && h("p", { class: "dim wide" }, way.error)]],
        ["Rate", way => `${count(way.rate)}/s`, "number"], ["Waiting", way => count(way.waiting), "number"],
      ])));
  });
}

/** @param {Member} member @returns {[state: string, tone: string]} */
function stateOf(member) {
  if (member.liveness !== "up") return [member.liveness === "down" ? "lost" : "not heard of", "bad"];
  if (member.draining || member.suspended) return [member.draining ? "draining" : "suspended", "warn"];
  return ["", "accent"];
}

/** @param {Cluster} cluster @param {Member} member */
const roleOf = (cluster, member) => cluster.raft?.leader === member.name ? "★ full, leader" : member.role;

/** @param {Status} own @param {Cluster | undefined} cluster @param {Way[]} ways @param {Member[]} anywhere @returns {Place[]} */
function placesOf(own, cluster, ways, anywhere) {
  const places = cluster?.members.toSorted((a, b) => a.role.localeCompare(b.role) || a.name.localeCompare(b.name)).map(member => {
    const [state, tone] = stateOf(member);
    return { name: member.name, kind: roleOf(cluster, member), state, tone, className: member.role };
  }) ?? [];
  if (!places.some(place => place.name === own.name)) places.push({ name: own.name, kind: "this one", state: "", tone: "accent", className: "" });
  const inside = new Set(places.map(place => place.name)), elsewhere = new Set(anywhere.map(member => member.name));
  const partners = ways.filter(way => inside.has(way.from) || inside.has(way.to)).flatMap(way => [way.from, way.to]);
  return [...places, ...[...new Set(partners)].filter(name => name && !inside.has(name) && !elsewhere.has(name)).sort()
    .map(name => ({ name, kind: cluster ? "outside" : "partner", state: "", tone: "dim", className: "outside" }))];
}

/** @param {Cluster} cluster @param {() => unknown} refresh */
function memberTable(cluster, refresh) {
  /** @param {Member} member @param {string} verb @param {string} text @param {string} outcome */
  const action = (member, verb, text, outcome) => {
    const grave = verb === "Force-remove";
    return button(verb, () => confirmed({ title: `${verb} ${member.name}?`, text, verb, type: grave ? member.name : undefined }, async () => {
      await call("POST", `clusters/${encodeURIComponent(cluster.name)}/members/${encodeURIComponent(member.qmid)}/${verb.toLowerCase()}`, { member: "" });
      refresh();
      return `${member.name} ${outcome}.`;
    }), { "aria-label": `${verb} ${member.name}`, class: grave ? "danger" : undefined });
  };
  return table(cluster.members, "It has not joined yet.", [
    ["Member", member => link(member.name, address("queues", "", { on: member.name }))],
    ["Repository", member => roleOf(cluster, member), "wide"],
    ["Address", member => member.receivers[0]?.connection_name, "wide"],
    ["State", member => stateOf(member)[0] ? badge(...stateOf(member)) : badge("up", "good")],
    ["Actions", member => isAdmin() && [
      member.liveness === "up" && (member.suspended
        ? action(member, "Resume", "The cluster will send it messages again.", "is resumed")
        : action(member, "Suspend", "The cluster will send messages to other instances, wherever there are any. Nothing is lost.", "is suspended")),
      action(member, "Force-remove", "This is for a member that is lost for good. Its queues leave the cluster, and messages that only it could take become dead letters. " +
        "Those on its disk stay there. If it is running, use ferry leave instead.", "is removed"),
    ], "number"],
  ]);
}
