import { session } from "../api/session.js";
import { button, form, submit } from "../ui/actions.js";
import { field, input, textOf } from "../ui/controls.js";
import { openDialog } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { problem, row } from "../ui/elements.js";

/** @import {MemberLogin, Prompt} from "../api/memberlogins.js" */

/** @type {Prompt} */
export async function askForMemberLogin(member, wasRefused) {
  /** @type {MemberLogin | undefined} */
  let given;
  const suggested = session.login.user.replace(/^\w+:/, ""); // A provider's user logs in without the provider's prefix.
  await openDialog(`Log in to ${member}`, (close) =>
    form(
      (data) => {
        given = { user: textOf(data, "member-user"), secret: String(data.get("member-secret")) };
        close();
      },
      h("p", {}, `${member} asks for a login of its own. It will see what you type, and so will this queue manager.`),
      wasRefused && problem(`The password or token is not valid on ${member}.`),
      field("User", input({ name: "member-user", value: suggested })),
      field("Password or token", input({ name: "member-secret", type: "password", required: true, autofocus: true })),
      row(submit("Log in"), button("Cancel", close)),
    ),
  );
  return given;
}
