import { path } from "../../api/client.js";
import { isAdmin } from "../../api/session.js";
import { button } from "../../ui/actions.js";
import { confirmThenRun } from "../../ui/dialogs.js";
import { plural } from "../../ui/format.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {PageContext} from "../../ui/page.js" */

/** @param {Schemas["Connection"]} connection */
function consequences(connection) {
  const { application, connection_name: from, uncommitted_gets: gets, uncommitted_puts: puts } = connection;
  const isPrepared = connection.unit_state === "PREPARED";
  return [
    `This is ${application || "an application"}${from && `, from ${from}`}. `,
    isPrepared && "Its prepared XA branch keeps its messages until its transaction manager decides. ",
    !isPrepared && gets > 0 && `It holds ${plural(gets, "message")}, which will be delivered again. `,
    !isPrepared && puts > 0 && `It has ${plural(puts, "uncommitted put")}, which will be backed out. `,
    "Nothing stops it from connecting again.",
  ];
}

/**
 * The queue manager's own connections end with their channel, monitor or handler.
 * @param {PageContext} context
 * @param {Schemas["Connection"]} connection
 */
export const endButton = (context, connection) =>
  isAdmin() &&
  connection.type === "USER" &&
  button(
    "End",
    () =>
      confirmThenRun(
        { title: `End connection ${connection.id}?`, text: consequences(connection), verb: "End it" },
        async () => {
          const { headers } = await context.request("POST", path`connections/${connection.id}/stop`);
          return headers.get("Ferry-Warning") ?? `Connection ${connection.id} has ended.`;
        },
      ),
    { class: "danger", "aria-label": `End connection ${connection.id}` },
  );
