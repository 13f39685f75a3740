// The doctor's findings, and the verdict beside the page's title.

import { pageURL } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { badge, card, link, nameText, note } from "../../ui/elements.js";
import { plural } from "../../ui/format.js";
import { show } from "../../ui/live.js";
import { isInTrouble } from "./channels.js";
import { isUp } from "./members.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Live} from "../../ui/live.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @import {Picture} from "./survey.js" */
/** @typedef {Schemas["Finding"]} Finding */
/** @typedef {Live<Schemas["Diagnosis"]>} Doctor */

const maxFindings = 200;
const maxPlaces = 4;

/**
 * For each kind of finding, what it is about, and the page where it is dealt with. A final "*" stands for its subject.
 * @type {Partial<Record<Finding["kind"], [title: string, ...page: string[]]>>}
 */
const kinds = {
  disk: ["Disk", "queues"],
  replication: ["Replication"],
  queue: ["Queue", "queues", "*"],
  backlog: ["Queue", "queues", "*"],
  consumers: ["Queue", "queues", "*"],
  doubt: ["Channel", "channels", "*"],
  channel: ["Channel", "channels", "*"],
  transaction: ["Transaction"],
  database: ["Database"],
  cluster: ["Cluster", "members"],
  topics: ["Topics", "topics"],
  dead_letters: ["Dead letters", "dead-letters"],
  security: ["Security"],
};

/**
 * @param {PageContext} context
 * @returns {Doctor}
 */
export const watchDoctor = (context) =>
  context.watch((signal) => context.call("GET", "doctor", { signal }), { pause: 5000 });

/**
 * All is well only if the doctor has just examined every member, and the figures, which are newer, agree.
 * @param {Doctor} doctor
 * @param {Picture | undefined} picture It must be current.
 */
export function verdict(doctor, picture) {
  const diagnosis = doctor.current;
  if (!diagnosis || !picture) return doctor.isStale && badge("Not current");
  if (diagnosis.findings.length > 0) return badge(plural(diagnosis.findings.length, "problem"), "warn");
  const troubled = picture.channels.filter(isInTrouble).length;
  if (troubled > 0) return badge(`${plural(troubled, "channel")} in trouble`, "warn");
  return isWhole(diagnosis, picture) ? badge("All is well", "good") : badge("Not all members are examined");
}

/**
 * @param {Schemas["Diagnosis"]} diagnosis
 * @param {Picture} picture
 */
const isWhole = ({ examined }, { roster, silent }) =>
  roster.incomplete.length === 0 &&
  silent.length === 0 &&
  roster.members.every((member) => isUp(member) && examined.includes(member.name));

/** @param {Doctor} doctor */
export const doctorCard = (doctor) =>
  h(
    "div",
    { class: "doctor" },
    card(
      "Doctor",
      show(doctor, ({ findings, examined }) =>
        findings.length === 0
          ? note(`The last examination found nothing wrong on ${plural(examined.length, "queue manager")}.`)
          : findingList(findings),
      ),
    ),
  );

/** @param {Finding[]} findings */
const findingList = (findings) =>
  h(
    "ul",
    { class: "findings", tabindex: 0, "aria-label": "Findings" },
    findings.slice(0, maxFindings).map((finding) =>
      h(
        "li",
        // The text is no key, since its figures change.
        { key: [finding.kind, finding.subject, finding.qmgrs[0]].join(" "), class: isLost(finding) && "lost" },
        h("p", {}, finding.kind === "member" ? memberTitle(finding) : objectTitle(finding)),
        h("p", {}, finding.text),
      ),
    ),
    findings.length > maxFindings && h("li", {}, `'ferry doctor' lists ${findings.length - maxFindings} more.`),
  );

/**
 * A member reports its own suspension, and only another can report that it does not answer.
 * @param {Finding} finding
 */
const isLost = ({ kind, subject = "", qmgrs }) => kind === "member" && !qmgrs.includes(subject);

/** @param {Finding} finding */
const memberTitle = ({ subject = "" }) => h("b", {}, link(`Member ${subject}`, pageURL(["members", subject])));

/**
 * The title leads to the first queue manager that reports the finding, and each of several names to its own.
 * @param {Finding} finding
 */
function objectTitle({ kind, subject = "", qmgrs }) {
  const [noun, ...page] = kinds[kind] ?? [kind];
  const title = page.includes("*") || kind === "cluster" ? `${noun} ${subject}` : noun;
  const segments = page.map((segment) => (segment === "*" ? subject : segment));
  const linkTo = (/** @type {string} */ text, /** @type {string} */ on) =>
    page.length > 0 ? link(text, pageURL(segments, { on })) : nameText(text);
  return [
    h("b", {}, linkTo(title, qmgrs[0])),
    h(
      "span",
      { class: "dim" },
      qmgrs.slice(0, maxPlaces).map((on, i) => [i ? ", " : " on ", qmgrs.length > 1 ? linkTo(on, on) : nameText(on)]),
      qmgrs.length > maxPlaces && ` and ${qmgrs.length - maxPlaces} more`,
    ),
  ];
}
