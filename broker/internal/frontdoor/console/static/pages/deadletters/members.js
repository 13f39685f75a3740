import { pageURL } from "../../ui/address.js";
import { link, note } from "../../ui/elements.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {PageContext} from "../../ui/page.js" */

/** The doctor asks every member, so it is asked seldom. */
const pause = 60_000;

/**
 * Links to the other members that have dead letters. It never says that there are none, since a member may not have answered.
 * @param {PageContext} context
 */
export function otherMembers(context) {
  const live = context.watch(
    async (signal) => {
      /** @type {Schemas["Diagnosis"]} */
      const { findings } = await context.call("GET", "doctor", { signal });
      const members = findings.filter(({ kind }) => kind === "dead_letters").flatMap(({ qmgrs }) => qmgrs);
      return [...new Set(members)].filter((name) => name !== context.member).sort();
    },
    { pause },
  );
  return () =>
    Boolean(live.current?.length) &&
    note(
      "Other members have dead letters: ",
      live.current?.map((name, i) => [i > 0 && ", ", link(name, pageURL(["dead-letters"], { on: name }))]),
    );
}
