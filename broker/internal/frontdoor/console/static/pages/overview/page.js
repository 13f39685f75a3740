import { card, heading, note } from "../../ui/elements.js";
import { h } from "../../ui/dom.js";
import { plural } from "../../ui/format.js";
import { show } from "../../ui/live.js";

/** @import {Schemas} from "../../api/types.js" */

/** @type {import("../../ui/page.js").Page} */
export function overviewPage(context) {
  /** @type {import("../../ui/live.js").Live<Schemas["Diagnosis"]>} */
  const doctor = context.watch((signal) => context.call("GET", "doctor", { signal }), { pause: 5000 });
  return () => [
    heading(context.member),
    card(
      "Doctor",
      show(doctor, ({ findings, examined }) => [
        findings.length === 0 && note(`Nothing is wrong on ${plural(examined.length, "queue manager")}.`),
        findings.map((finding) => h("p", {}, finding.text)),
      ]),
    ),
  ];
}
