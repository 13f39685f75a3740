package admin

import (
	"context"
	"errors"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

type command struct {
	name  string // The verb and the type, as the grammar spells them.
	run   handler
	right right
	audit auditClass
}

// handler runs one command. If it fails, it has changed nothing.
type handler func(ctx context.Context, cmd call) (mqsc.Result, error)

// auditClass says what the log and the audit log get when a command succeeds.
type auditClass int

const (
	notAudited   auditClass = iota + 1 // The command only reads.
	auditCommand                       // Service.Run records the command with its options, none of which is a secret.
	auditChange                        // The handler records what it has changed, through the call's scope.
)

// definableTypes have DEFINE, ALTER and DELETE, under authority records. SUB has rows of its own, since it has owners.
var definableTypes = []object.Type{
	object.QLocal, object.QRemote, object.QAlias, object.QModel, object.Channel, object.Topic,
	object.Listener, object.Service, object.Process, object.Namelist, object.CommInfo, object.AuthInfo,
}

// commandTable lists every command, and a test compares the list with the grammar. The rows have no field names, so
// that a row without a right or an audit class does not compile.
//
// The handlers belong to one small type for each subject. Those hold no lock and no logger: a call's scope has them.
func commandTable(c Config, edit editor, clusters clusterCommands, shared sharedCommands) []command {
	definitions := definitionCommands{edit}
	manager := qmgrCommands{c.QMgr, c.Connections, c.Node}
	connections := connectionCommands{c.QMgr, c.Connections, c.Clusters}
	queues := queueCommands{c.QMgr, c.Clusters, c.Through, connections}
	channels := channelCommands{c.QMgr.Catalog, c.Channels}
	topics := topicCommands{c.QMgr, c.Topics}
	subscriptions := subscriptionCommands{c.QMgr, c.Topics}
	listeners := listenerCommands{c.QMgr.Catalog, c.Listeners, c.Node}
	services := serviceCommands{c.QMgr.Catalog, c.Services}
	security := securityCommands{c.QMgr.Catalog, c.Auth, c.Channels}
	applications := applicationCommands{c.Balancer, c.Clusters}
	table := []command{
		{"ALTER QMGR", definitions.alter, onQMgr(auth.Change), auditChange},
		{"PING QMGR", manager.ping, anyUser, notAudited},
		{"DISPLAY QMGR", manager.display, onQMgr(auth.Display), notAudited},
		{"DISPLAY QMSTATUS", manager.displayStatus, onQMgr(auth.Display), notAudited},
		{"DISPLAY CONN", connections.display, onQMgr(auth.Display), notAudited},
		{"STOP CONN", connections.stop, adminOnly, auditCommand},

		{"DISPLAY QLOCAL", queues.display, toDisplay(auth.Queue), notAudited},
		{"DISPLAY QREMOTE", queues.display, toDisplay(auth.Queue), notAudited},
		{"DISPLAY QALIAS", queues.display, toDisplay(auth.Queue), notAudited},
		{"DISPLAY QMODEL", queues.display, toDisplay(auth.Queue), notAudited},
		{"CLEAR QLOCAL", queues.clear, onObject(auth.Queue, auth.Clear), auditChange},
		{"DELETE QUEUE", definitions.delete, onObject(auth.Queue, auth.Delete), auditChange},
		{"DISPLAY QUEUE", queues.display, toDisplay(auth.Queue), notAudited},
		{"DISPLAY QCLUSTER", queues.display, toDisplay(auth.Queue), notAudited},
		{"DISPLAY QSTATUS", queues.displayStatus, toDisplay(auth.Queue), notAudited},
		{"RESET QSTATS", queues.resetStatistics, toResetStatistics, auditCommand},

		{"DISPLAY CHANNEL", channels.display, toDisplay("CHANNEL"), notAudited},
		{"DISPLAY CHSTATUS", channels.displayStatus, toDisplay("CHANNEL"), notAudited},
		{"START CHANNEL", channels.start, onObject("CHANNEL", auth.Control), auditCommand},
		{"STOP CHANNEL", channels.stop, onObject("CHANNEL", auth.Control), auditCommand},
		{"PING CHANNEL", channels.ping, onObject("CHANNEL", auth.Control), notAudited},
		{"RESET CHANNEL", channels.reset, onObject("CHANNEL", auth.ControlExtended), auditCommand},
		{"RESOLVE CHANNEL", channels.resolve, onObject("CHANNEL", auth.ControlExtended), auditCommand},
		{"START CHINIT", channels.startInitiator, adminOnly, auditCommand},

		{"SUSPEND QMGR", clusters.suspend, adminOnly, auditCommand},
		{"RESUME QMGR", clusters.resume, adminOnly, auditCommand},
		{"RESET CLUSTER", clusters.forceRemove, adminOnly, auditCommand},
		{"REFRESH CLUSTER", clusters.refresh, adminOnly, auditCommand},
		{"DISPLAY CLUSQMGR", clusters.displayMembers, onQMgr(auth.Display), notAudited},
		{"ALTER CLUSTER", applications.alterCluster, adminOnly, auditChange},
		{"DISPLAY CLUSTER", applications.displayCluster, onQMgr(auth.Display), notAudited},
		{"DISPLAY APSTATUS", applications.displayStatus, onQMgr(auth.Display), notAudited},
		{"DISPLAY SHARED", shared.display, toDisplayAll, notAudited},

		{"DISPLAY TOPIC", topics.display, toDisplay(auth.Topic), notAudited},
		{"DISPLAY TCLUSTER", topics.display, toDisplay(auth.Topic), notAudited},
		{"DISPLAY TPSTATUS", topics.displayStatus, onQMgr(auth.Display), notAudited},
		{"DISPLAY PUBSUB", topics.displayPubSub, onQMgr(auth.Display), notAudited},
		{"CLEAR TOPICSTR", topics.clear, anyUser, auditCommand}, // The engine checks the right to the topic string.
		{"REFRESH QMGR", topics.refreshProxies, adminOnly, auditCommand},
		{"RESET QMGR", topics.resetRelation, adminOnly, auditCommand},

		{"DEFINE SUB", definitions.define, edit.toChangeSubscription(), auditChange},
		{"ALTER SUB", definitions.alter, edit.toChangeSubscription(), auditChange},
		{"DELETE SUB", definitions.delete, edit.toChangeSubscription(), auditChange},
		{"DISPLAY SUB", subscriptions.display, toDisplaySubscriptions, notAudited},
		{"DISPLAY SBSTATUS", subscriptions.display, onQMgr(auth.Display), notAudited},

		{"DISPLAY LISTENER", definitions.display, toDisplay("LISTENER"), notAudited},
		{"DISPLAY LSSTATUS", listeners.displayStatus, toDisplay("LISTENER"), notAudited},
		{"START LISTENER", listeners.start, onObject("LISTENER", auth.Control), auditCommand},
		{"STOP LISTENER", listeners.stop, onObject("LISTENER", auth.Control), auditCommand},

		{"DISPLAY SERVICE", definitions.display, toDisplay("SERVICE"), notAudited},
		{"DISPLAY SVSTATUS", services.displayStatus, toDisplay("SERVICE"), notAudited},
		{"START SERVICE", services.start, onObject("SERVICE", auth.Control), auditCommand},
		{"STOP SERVICE", services.stop, onObject("SERVICE", auth.Control), auditCommand},

		{"DISPLAY PROCESS", definitions.display, toDisplay("PROCESS"), notAudited},
		{"DISPLAY NAMELIST", definitions.display, toDisplay("NAMELIST"), notAudited},
		{"DISPLAY COMMINFO", definitions.display, toDisplay("COMMINFO"), notAudited},
		{"DISPLAY AUTHINFO", definitions.display, toDisplay("AUTHINFO"), notAudited},

		{"SET AUTHREC", security.setRecords, adminOnly, auditChange},
		{"DELETE AUTHREC", security.deleteRecords, adminOnly, auditChange},
		{"DISPLAY AUTHREC", security.displayRecords, onQMgr(auth.Display), notAudited},
		{"DISPLAY ENTAUTH", security.displayRights, onQMgr(auth.Display), notAudited},
		{"SET CHLAUTH", security.setRule, adminOnly, auditChange},
		{"DISPLAY CHLAUTH", security.displayRules, onQMgr(auth.Display), notAudited},
		{"REFRESH SECURITY", security.refresh, adminOnly, auditCommand},
	}
	for _, t := range definableTypes {
		name, kind := string(t), auth.KindOf(t)
		table = append(table,
			command{"DEFINE " + name, definitions.define, edit.toDefine(kind), auditChange},
			command{"ALTER " + name, definitions.alter, onObject(kind, rightsToAlter(kind)), auditChange},
			command{"DELETE " + name, definitions.delete, onObject(kind, auth.Delete), auditChange},
		)
	}
	return table
}

// done is the result of a command that shows no rows.
func done(id, text string, warnings ...string) mqsc.Result {
	return mqsc.Result{Message: mqsc.Message{ID: id, Text: text}, Warnings: warnings}
}

// ignoreState implements IGNSTATE(YES): it drops the error which says that the object is already as the command asks.
func ignoreState(cmd call, err error, already reason.Code) error {
	if cmd.Flag("IGNSTATE") && errors.Is(err, already) {
		return nil
	}
	return cmd.NameAt.Wrap(err)
}
