// The first screen: how one queue manager and its clusters are doing.

import { h } from "../../ui/dom.js";
import { card, heading, note, problem, stack } from "../../ui/elements.js";
import { formatAge, plural } from "../../ui/format.js";
import { show } from "../../ui/live.js";
import { recentEvents } from "../events/recent.js";
import { historyCharts } from "../history/charts.js";
import { instancesCard } from "../replication/instances.js";
import { deepestCard, driftCard, loginsCard, standaloneCard, troubleCard } from "./cards.js";
import { doctorCard, verdict, watchDoctor } from "./doctor.js";
import { graphOf } from "./graph.js";
import { mapView } from "./map.js";
import { memberCards } from "./membertable.js";
import { maxAsked, raftOf, Survey } from "./survey.js";
import { summaryTiles } from "./tiles.js";

/** @import {Child} from "../../ui/dom.js" */
/** @import {Graph} from "./graph.js" */
/** @import {Picture} from "./survey.js" */

/** @type {import("../../ui/page.js").Page} */
export function overviewPage(context) {
  const survey = new Survey(context);
  const doctor = watchDoctor(context);
  const drawMap = mapView();
  const charts = historyCharts(context, { qmgr: true });
  const events = recentEvents(context);

  /** @param {Picture} picture */
  function maps(picture) {
    const { own, channels } = picture;
    if (own.clusters.length > 0) return own.clusters.map(({ name }) => mapCard(picture, name, drawMap));
    return [
      channels.length > 0 ? mapCard(picture, undefined, drawMap) : standaloneCard(context, own),
      deepestCard(own),
    ];
  }

  return () => {
    const { value, current } = survey.live;
    const picture = value && survey.picture(value);
    const uptime = current && formatAge((Date.now() - Date.parse(current.own.started)) / 1000);
    return [
      heading(context.member, verdict(doctor, current && picture), uptime && note(`up for ${uptime}`)),
      show(
        survey.live,
        () =>
          picture && [
            summaryTiles(picture),
            loginsCard(picture),
            h("div", { class: "split" }, stack(maps(picture)), doctorCard(doctor)),
            picture.own.replication && instancesCard(context, picture.own.replication),
            troubleCard(picture),
            driftCard(picture.own),
            memberCards(picture),
          ],
      ),
      value && [charts(), events()],
    ];
  };
}

/**
 * @param {Picture} picture
 * @param {string | undefined} cluster
 * @param {(graph: Graph) => Child} drawMap
 */
function mapCard(picture, cluster, drawMap) {
  const graph = graphOf(picture, cluster);
  const { silent, statuses, unknown } = picture;
  return card(
    cluster ? `Cluster ${cluster}` : "This queue manager and its partners",
    cluster &&
      raftOf(picture, cluster)?.quorum === false &&
      problem("The full repositories have no quorum: shared definitions cannot change, and messages still flow."),
    drawMap(graph),
    silent.length > 0 && note(`The figures lack the channels of members that do not answer: ${silent.join(", ")}.`),
    statuses.size + unknown.length > maxAsked + 1 && note(`The figures are those of ${maxAsked + 1} of the members.`),
    graph.omitted > 0 && note(`The map leaves out ${plural(graph.omitted, "channel")}.`),
  );
}
