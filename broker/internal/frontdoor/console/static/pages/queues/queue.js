// One queue's page.

import { seesAll } from "../../api/session.js";
import { pageURL } from "../../ui/address.js";
import { badge, heading, link, linkButton, nameText, note, problem, spacer } from "../../ui/elements.js";
import { show } from "../../ui/live.js";
import { objectActions } from "../objects/actions.js";
import { clearButton } from "./clear.js";
import { asTotal, stateBadges } from "./figures.js";
import { briefInstances, missedNotice } from "./instances.js";
import { typeText } from "./kinds.js";
import { purposeLine } from "./purpose.js";
import { Subject } from "./subject.js";
import { figureTiles } from "./summary.js";
import { queueTabs } from "./tabs.js";

/** @import {Page, PageContext} from "../../ui/page.js" */

/**
 * @param {PageContext} context
 * @param {Subject} subject
 */
function title(context, { name, queue, total, type, definition }) {
  const current = definition.current?.queue;
  return heading(
    nameText(name),
    type && badge(typeText({ type, attributes: queue?.attributes, hosts: total?.hosts }), "accent"),
    current && stateBadges({ ...current.attributes, full: asTotal(current).status?.full }),
    spacer,
    seesAll() && type && type !== "model" && linkButton("Route", pageURL(["explain"], { queue: name })),
    queue && [clearButton(context, queue), objectActions(context, "queues", queue)],
  );
}

/**
 * @param {PageContext} context
 * @param {Subject} subject
 */
function figures({ member }, subject) {
  if (subject.isHidden) return note("You may not display this queue, so its figures and attributes are not shown.");
  if (!subject.total) {
    return show(subject.definition, ({ queue }) => queue && figureTiles(asTotal(queue), queue.status, member));
  }
  return show(
    subject.totals,
    ({ total, ...others }) =>
      total && [
        figureTiles(total, subject.definition.current?.queue?.status, member),
        briefInstances(total),
        total.incomplete && (missedNotice(others) || note("Some member is not counted, so the totals may be too low.")),
      ],
  );
}

/**
 * @param {Subject} subject
 * @param {string} whyAbsent
 */
const absence = (subject, whyAbsent) =>
  show(subject.totals, (totals) => [
    problem(whyAbsent),
    missedNotice(totals),
    note(link("See the list of queues.", pageURL(["queues"]))),
  ]);

/** @type {Page} */
export function queuePage(context) {
  const subject = new Subject(context);
  const purpose = purposeLine(context);
  const tabs = queueTabs(context, subject);
  return () => {
    const { queue, total, isHidden, definition } = subject;
    const whyAbsent = !total && definition.value?.whyAbsent;
    return [
      title(context, subject),
      queue && purpose(queue),
      total && definition.value?.whyAbsent && note(`${context.member} has no instance of it.`),
      whyAbsent ? absence(subject, whyAbsent) : figures(context, subject),
      definition.value && (queue || total || isHidden) && tabs(),
    ];
  };
}
