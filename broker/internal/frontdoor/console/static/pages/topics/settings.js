// The attributes that apply to a topic, with each ASPARENT resolved.

import { h } from "../../ui/dom.js";
import { card, link, nameText, note } from "../../ui/elements.js";
import { show } from "../../ui/live.js";
import { inWords, tableOf, valuesOf } from "../objects/attributes.js";
import { labelWithKeyword } from "../objects/display.js";
import { Kind } from "../objects/kinds.js";
import { listURL } from "./names.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Live} from "../../ui/live.js" */
/** @import {PageContext} from "../../ui/page.js" */

/** @param {Schemas["TopicSettings"]} settings */
function valueList({ topic, attributes }) {
  const values = valuesOf({ name: topic, attributes });
  return show(tableOf(new Kind("topic-objects")), (table) =>
    h(
      "dl",
      { class: "attribute-values" },
      table
        .filter((a) => a.support === "honoured" && values[a.name])
        .map((a) =>
          h(
            "div",
            { key: a.name, title: a.description },
            h("dt", {}, labelWithKeyword(a)),
            h(
              "dd",
              { class: ["PUB", "SUB"].includes(a.keyword) && values[a.name] === "DISABLED" && "warn" },
              nameText(inWords(a, values[a.name])),
            ),
          ),
        ),
    ),
  );
}

/**
 * @param {PageContext} context
 * @param {string} topic
 */
export function settingsCard(context, topic) {
  /** @type {Live<Schemas["TopicSettingsList"]>} */
  const live = context.watch((signal) => context.call("GET", "topics/settings", { query: { topic }, signal }), {
    pause: 10_000,
  });
  return () =>
    card(
      "Settings",
      note(
        "These come from the ",
        link("topic objects", listURL("objects", topic)),
        " at and above the topic, and finally from SYSTEM.BASE.TOPIC.",
      ),
      show(live, ({ topics }) => topics.map(valueList)),
    );
}
