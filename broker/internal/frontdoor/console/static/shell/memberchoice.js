// The list in the header that turns the console to another queue manager.

import { call } from "../api/client.js";
import { seesAll, session } from "../api/session.js";
import { currentAddress, go, pageURL } from "../ui/address.js";
import { select } from "../ui/controls.js";
import { watch } from "../ui/live.js";
import { currentSection } from "./router.js";

/** @import {Schemas} from "../api/types.js" */
/** @import {Live} from "../ui/live.js" */

/** @type {Live<string[]> | undefined} */
let members;

/** @param {AbortSignal} signal */
async function readMembers(signal) {
  if (!seesAll()) return [];
  /** @type {Schemas["MembershipList"]} */
  const answer = await call("GET", "members", { signal, background: true });
  return answer.members.map((member) => member.name);
}

export function memberChoice() {
  if (!seesAll()) return undefined;
  members ??= watch(new AbortController().signal, readMembers, 5000);
  const { member } = currentAddress();
  return select([...new Set([session.login.qmgr, member, ...(members.value ?? [])])].sort(), {
    "aria-label": "Queue manager",
    value: member,
    oninput: ({ currentTarget }) => go(pageURL([currentSection() ?? ""], { on: currentTarget.value })),
  });
}
