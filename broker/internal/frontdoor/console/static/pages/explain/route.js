import { h } from "../../ui/dom.js";
import { badge, problem } from "../../ui/elements.js";
import { table } from "../../ui/table.js";

/** @import {Schemas} from "../../api/types.js" */

/** @param {Schemas["Candidate"][]} candidates */
const candidateTable = (candidates) =>
  table({
    rows: candidates,
    key: (one) => `${one.qmgr} ${one.channel}`,
    columns: [
      { title: "Instance", cell: (one) => one.qmgr },
      { title: "Channel", cell: (one) => one.channel, minor: true },
      { title: "Weight", cell: (one) => one.weight, kind: "number" },
      {
        title: "Outcome",
        cell: (one) => (one.chosen ? badge("chosen", "good") : (one.removed_by ?? "takes a later turn")),
      },
    ],
  });

/** @param {Schemas["Route"]} route */
export const routeView = ({ arrives, hops }) => [
  h("p", {}, arrives ? badge("It would arrive", "good") : badge("It would not arrive", "bad")),
  hops.map((hop) => [
    h("h2", {}, `On ${hop.qmgr}, for ${hop.address}`),
    h(
      "ol",
      {},
      hop.steps.map((step) => h("li", {}, step)),
    ),
    hop.candidates && candidateTable(hop.candidates),
    hop.error && problem(hop.error),
  ]),
];
