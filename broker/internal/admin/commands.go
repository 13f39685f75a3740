package admin

import (
	"context"
	"errors"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// command is one row of the table of commands.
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

// commands lists every command, and a test compares the list with the grammar. The rows have no field names, so
// that a row without a right or an audit class does not compile.
func (s *subjects) commands() []command {
	return []command{
		{"ALTER QMGR", s.definitions.alter, onQMgr(auth.Change), auditChange},
		{"PING QMGR", s.manager.ping, anyUser, notAudited},
		{"DISPLAY QMGR", s.manager.display, onQMgr(auth.Display), notAudited},
		{"DISPLAY QMSTATUS", s.manager.displayStatus, onQMgr(auth.Display), notAudited},
		{"DISPLAY CONN", s.connections.display, onQMgr(auth.Display), notAudited},
		{"STOP CONN", s.connections.stop, adminOnly, auditCommand},

		{"DEFINE QLOCAL", s.definitions.define, s.editor.toDefine(auth.Queue), auditChange},
		{"ALTER QLOCAL", s.definitions.alter, onObject(auth.Queue, auth.Change|auth.Set), auditChange},
		{"DELETE QLOCAL", s.definitions.delete, onObject(auth.Queue, auth.Delete), auditChange},
		{"DISPLAY QLOCAL", s.queues.display, toDisplay(auth.Queue), notAudited},
		{"DEFINE QREMOTE", s.definitions.define, s.editor.toDefine(auth.Queue), auditChange},
		{"ALTER QREMOTE", s.definitions.alter, onObject(auth.Queue, auth.Change|auth.Set), auditChange},
		{"DELETE QREMOTE", s.definitions.delete, onObject(auth.Queue, auth.Delete), auditChange},
		{"DISPLAY QREMOTE", s.queues.display, toDisplay(auth.Queue), notAudited},
		{"DEFINE QALIAS", s.definitions.define, s.editor.toDefine(auth.Queue), auditChange},
		{"ALTER QALIAS", s.definitions.alter, onObject(auth.Queue, auth.Change|auth.Set), auditChange},
		{"DELETE QALIAS", s.definitions.delete, onObject(auth.Queue, auth.Delete), auditChange},
		{"DISPLAY QALIAS", s.queues.display, toDisplay(auth.Queue), notAudited},
		{"DEFINE QMODEL", s.definitions.define, s.editor.toDefine(auth.Queue), auditChange},
		{"ALTER QMODEL", s.definitions.alter, onObject(auth.Queue, auth.Change|auth.Set), auditChange},
		{"DELETE QMODEL", s.definitions.delete, onObject(auth.Queue, auth.Delete), auditChange},
		{"DISPLAY QMODEL", s.queues.display, toDisplay(auth.Queue), notAudited},
		{"CLEAR QLOCAL", s.queues.clear, onObject(auth.Queue, auth.Clear), auditChange},
		{"DELETE QUEUE", s.definitions.delete, onObject(auth.Queue, auth.Delete), auditChange},
		{"DISPLAY QUEUE", s.queues.display, toDisplay(auth.Queue), notAudited},
		{"DISPLAY QCLUSTER", s.queues.display, toDisplay(auth.Queue), notAudited},
		{"DISPLAY QSTATUS", s.queues.displayStatus, toDisplay(auth.Queue), notAudited},

		{"DEFINE CHANNEL", s.definitions.define, s.editor.toDefine("CHANNEL"), auditChange},
		{"ALTER CHANNEL", s.definitions.alter, onObject("CHANNEL", auth.Change), auditChange},
		{"DELETE CHANNEL", s.definitions.delete, onObject("CHANNEL", auth.Delete), auditChange},
		{"DISPLAY CHANNEL", s.channels.display, toDisplay("CHANNEL"), notAudited},
		{"DISPLAY CHSTATUS", s.channels.displayStatus, toDisplay("CHANNEL"), notAudited},
		{"START CHANNEL", s.channels.start, onObject("CHANNEL", auth.Control), auditCommand},
		{"STOP CHANNEL", s.channels.stop, onObject("CHANNEL", auth.Control), auditCommand},
		{"PING CHANNEL", s.channels.ping, onObject("CHANNEL", auth.Control), notAudited},
		{"RESET CHANNEL", s.channels.reset, onObject("CHANNEL", auth.ControlExtended), auditCommand},
		{"RESOLVE CHANNEL", s.channels.resolve, onObject("CHANNEL", auth.ControlExtended), auditCommand},
		{"START CHINIT", s.channels.startInitiator, adminOnly, auditCommand},

		{"SUSPEND QMGR", s.clusters.suspend, adminOnly, auditCommand},
		{"RESUME QMGR", s.clusters.resume, adminOnly, auditCommand},
		{"RESET CLUSTER", s.clusters.forceRemove, adminOnly, auditCommand},
		{"REFRESH CLUSTER", s.clusters.refresh, adminOnly, auditCommand},
		{"DISPLAY CLUSQMGR", s.clusters.displayMembers, onQMgr(auth.Display), notAudited},

		{"DEFINE TOPIC", s.definitions.define, s.editor.toDefine(auth.Topic), auditChange},
		{"ALTER TOPIC", s.definitions.alter, onObject(auth.Topic, auth.Change), auditChange},
		{"DELETE TOPIC", s.definitions.delete, onObject(auth.Topic, auth.Delete), auditChange},
		{"DISPLAY TOPIC", s.topics.display, toDisplay(auth.Topic), notAudited},
		{"DISPLAY TCLUSTER", s.topics.display, toDisplay(auth.Topic), notAudited},
		{"DISPLAY TPSTATUS", s.topics.displayStatus, onQMgr(auth.Display), notAudited},
		{"DISPLAY PUBSUB", s.topics.displayPubSub, onQMgr(auth.Display), notAudited},
		{"CLEAR TOPICSTR", s.topics.clear, anyUser, auditCommand}, // The engine checks the right to the topic string.
		{"REFRESH QMGR", s.topics.refreshProxies, adminOnly, auditCommand},
		{"RESET QMGR", s.topics.resetRelation, adminOnly, auditCommand},

		{"DEFINE SUB", s.definitions.define, s.editor.toChangeSubscription(), auditChange},
		{"ALTER SUB", s.definitions.alter, s.editor.toChangeSubscription(), auditChange},
		{"DELETE SUB", s.definitions.delete, s.editor.toChangeSubscription(), auditChange},
		{"DISPLAY SUB", s.subscriptions.display, toDisplaySubscriptions, notAudited},
		{"DISPLAY SBSTATUS", s.subscriptions.display, onQMgr(auth.Display), notAudited},

		{"DEFINE LISTENER", s.definitions.define, s.editor.toDefine("LISTENER"), auditChange},
		{"ALTER LISTENER", s.definitions.alter, onObject("LISTENER", auth.Change), auditChange},
		{"DELETE LISTENER", s.definitions.delete, onObject("LISTENER", auth.Delete), auditChange},
		{"DISPLAY LISTENER", s.definitions.display, toDisplay("LISTENER"), notAudited},
		{"DISPLAY LSSTATUS", s.listeners.displayStatus, toDisplay("LISTENER"), notAudited},
		{"START LISTENER", s.listeners.start, onObject("LISTENER", auth.Control), auditCommand},
		{"STOP LISTENER", s.listeners.stop, onObject("LISTENER", auth.Control), auditCommand},

		{"DEFINE SERVICE", s.definitions.define, s.editor.toDefine("SERVICE"), auditChange},
		{"ALTER SERVICE", s.definitions.alter, onObject("SERVICE", auth.Change), auditChange},
		{"DELETE SERVICE", s.definitions.delete, onObject("SERVICE", auth.Delete), auditChange},
		{"DISPLAY SERVICE", s.definitions.display, toDisplay("SERVICE"), notAudited},
		{"DISPLAY SVSTATUS", s.services.displayStatus, toDisplay("SERVICE"), notAudited},
		{"START SERVICE", s.services.start, onObject("SERVICE", auth.Control), auditCommand},
		{"STOP SERVICE", s.services.stop, onObject("SERVICE", auth.Control), auditCommand},

		{"DEFINE PROCESS", s.definitions.define, s.editor.toDefine("PROCESS"), auditChange},
		{"ALTER PROCESS", s.definitions.alter, onObject("PROCESS", auth.Change), auditChange},
		{"DELETE PROCESS", s.definitions.delete, onObject("PROCESS", auth.Delete), auditChange},
		{"DISPLAY PROCESS", s.definitions.display, toDisplay("PROCESS"), notAudited},
		{"DEFINE NAMELIST", s.definitions.define, s.editor.toDefine("NAMELIST"), auditChange},
		{"ALTER NAMELIST", s.definitions.alter, onObject("NAMELIST", auth.Change), auditChange},
		{"DELETE NAMELIST", s.definitions.delete, onObject("NAMELIST", auth.Delete), auditChange},
		{"DISPLAY NAMELIST", s.definitions.display, toDisplay("NAMELIST"), notAudited},
		{"DEFINE COMMINFO", s.definitions.define, s.editor.toDefine("COMMINFO"), auditChange},
		{"ALTER COMMINFO", s.definitions.alter, onObject("COMMINFO", auth.Change), auditChange},
		{"DELETE COMMINFO", s.definitions.delete, onObject("COMMINFO", auth.Delete), auditChange},
		{"DISPLAY COMMINFO", s.definitions.display, toDisplay("COMMINFO"), notAudited},
		{"DEFINE AUTHINFO", s.definitions.define, s.editor.toDefine("AUTHINFO"), auditChange},
		{"ALTER AUTHINFO", s.definitions.alter, onObject("AUTHINFO", auth.Change), auditChange},
		{"DELETE AUTHINFO", s.definitions.delete, onObject("AUTHINFO", auth.Delete), auditChange},
		{"DISPLAY AUTHINFO", s.definitions.display, toDisplay("AUTHINFO"), notAudited},

		{"SET AUTHREC", s.security.setRecords, adminOnly, auditChange},
		{"DELETE AUTHREC", s.security.deleteRecords, adminOnly, auditChange},
		{"DISPLAY AUTHREC", s.security.displayRecords, onQMgr(auth.Display), notAudited},
		{"DISPLAY ENTAUTH", s.security.displayRights, onQMgr(auth.Display), notAudited},
		{"SET CHLAUTH", s.security.setRule, adminOnly, auditChange},
		{"DISPLAY CHLAUTH", s.security.displayRules, onQMgr(auth.Display), notAudited},
		{"REFRESH SECURITY", s.security.refresh, adminOnly, auditCommand},
	}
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
