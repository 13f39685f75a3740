// Package ibmrest serves IBM MQ's REST API, below /ibmmq/, for the programs that were written for it.
// The HTTP front door adds its routes to Ferry's own.
//
// routes.go has the table, and errors.go the form of errors. messaging.go serves puts, gets and browses, with
// descriptor.go and properties.go for their headers. admin.go serves MQSC and the status of objects.
package ibmrest

import (
	"fmt"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

const (
	// LoginCookie is the name that IBM's clients expect.
	LoginCookie = "LtpaToken2"
	// GatewayHeader names the queue manager that is to relay a request to the one in the path.
	GatewayHeader = "ibm-mq-rest-gateway-qmgr"
)

// Dialect tells a web.Router how this API differs from Ferry's own.
var Dialect = web.Dialect{Prefix: "/ibmmq/", Cookies: []string{LoginCookie}, ErrorBody: errorBody}

// version is a version of the API. The third writes ids as JMS does, and adds priority and properties.
type version int

func Routes(qm *qmgr.Manager, commands *admin.Service, idTexts *rest.IDTexts) []web.Route {
	const ids, qmgrOptions = "messageId correlationId", "attributes status state"
	objects := administration{qm, commands}
	own, hint := objects.ifOwnQMgr, rest.QueueHints(qm)
	all := []web.Route{
		web.Get("/ibmmq/rest/v1/admin/qmgr/{qmgr}/queue", "name type status", web.Relayed, web.Readers, own(objects.listQueues)),
		web.Get("/ibmmq/rest/v1/admin/qmgr/{qmgr}/queue/{queue}", "type status", web.Relayed, web.Readers, own(objects.listQueues)),
	}
	for v := version(1); v <= 3; v++ {
		messages, base := messaging{v, idTexts}, fmt.Sprintf("/ibmmq/rest/v%d", v)
		queue := base + "/messaging/qmgr/{qmgr}/queue/{queue}"
		all = append(all,
			web.Post(queue+"/message", "", web.HasBody|web.Messaging, web.Users, hint(own(messages.put))),
			web.Delete(queue+"/message", ids+" wait", web.Messaging, web.OnQueue(auth.Get), hint(own(rest.RawGet(idTexts, v.readGet, v.headersOf)))),
			web.Get(queue+"/message", ids, web.GuardedRead|web.Messaging, web.OnQueue(auth.Browse), hint(own(messages.browse))),
			web.Get(queue+"/messagelist", ids+" limit", web.GuardedRead|web.Messaging, web.OnQueue(auth.Browse), hint(own(messages.list))),
			web.Post(base+"/login", "", web.NoCSRF|web.HasBody, nil, web.LogIn(false)),
			web.Get(base+"/login", "", 0, web.Users, showUser),
			web.Delete(base+"/login", "", 0, web.Users, web.LogOut),
			web.Post(base+"/admin/action/qmgr/{qmgr}/mqsc", "", web.Relayed|web.HasBody, web.Users, own(objects.runMQSC)),
			web.Get(base+"/admin/qmgr", qmgrOptions, web.Relayed, web.Readers, objects.showQMgr),
			web.Get(base+"/admin/qmgr/{qmgr}", qmgrOptions, web.Relayed, web.Readers, own(objects.showQMgr)),
		)
		if v >= 2 {
			all = append(all, web.Post(base+"/messaging/qmgr/{qmgr}/topic/{topic...}", "", web.HasBody|web.Messaging, web.Users, own(messages.publish)))
		}
	}
	return all
}

// ifOwnQMgr wraps a handler, and refuses a path that names another queue manager.
func (h administration) ifOwnQMgr(serve web.Handler) web.Handler {
	return func(x *web.Exchange) error {
		if name := x.Path("qmgr"); name != h.qm.Name() {
			return reason.Errorf(reason.QMgrNameError, "this is queue manager %s, not %s; names are case-sensitive", h.qm.Name(), object.Quote(name))
		}
		return serve(x)
	}
}
