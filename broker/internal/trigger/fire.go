package trigger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/mqtm"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// applicationTypes holds IBM MQ's MQAT_ numbers.
var applicationTypes = map[string]int32{
	"CICS": 1, "MVS": 2, "IMS": 3, "OS2": 4, "DOS": 5, "UNIX": 6, "DEF": 6, "OS400": 8, "WINDOWS": 9, "WINDOWSNT": 11,
	"VMS": 12, "NSK": 13, "NOTESAGENT": 22, "WLM": 31,
}

const (
	putByQMgr = 7 // MQAT_QMGR
	ccsidUTF8 = 1208
)

// buildTrigger checks the initiation queue and the process, and returns the trigger message's fields.
func buildTrigger(definitions *catalog.Catalog, r rule) (mqtm.Trigger, error) {
	trigger := mqtm.Trigger{Queue: r.queue, Process: r.process, Data: r.data}
	if err := checkInitQ(definitions, r); err != nil || r.xmitQ && r.process == "" {
		return trigger, err
	}
	process, found := definitions.Definition(object.Processes, r.process)
	switch {
	case r.process == "":
		return trigger, errors.New("it names no PROCESS")
	case !found:
		return trigger, fmt.Errorf("its PROCESS, %s, is not defined", r.process)
	}
	kind := object.ApplicationType.Of(process)
	number, _ := strconv.ParseInt(kind, 10, 32)
	trigger.ApplicationType = cmp.Or(applicationTypes[kind], int32(number))
	trigger.ApplicationID = object.ApplicationID.Of(process)
	trigger.EnvironmentData = object.EnvironmentData.Of(process)
	trigger.UserData = object.UserData.Of(process)
	return trigger, nil
}

func checkInitQ(definitions *catalog.Catalog, r rule) error {
	def, _ := definitions.Definition(object.Queues, r.initQ)
	switch {
	case r.initQ == "":
		return errors.New("it names no INITQ")
	case def.Type() != object.QLocal || object.Usage.Of(def) != object.UsageNormal:
		return fmt.Errorf("its INITQ, %s, is not defined as a local queue with USAGE(NORMAL)", r.initQ)
	case !object.Put.Of(def) || !object.Get.Of(def):
		return fmt.Errorf("its INITQ, %s, needs PUT(ENABLED) and GET(ENABLED)", r.initQ)
	case ruleOf(def).initQ != "": // Triggers could otherwise feed each other without end.
		return fmt.Errorf("its INITQ, %s, is triggered itself: ALTER it with NOTRIGGER", r.initQ)
	case r.startsChannel() && !r.xmitQ:
		return fmt.Errorf("%s starts channels: give the queue USAGE(XMITQ), or another INITQ", r.initQ)
	}
	return nil
}

// hasUnreadTrigger reports whether the queue's last trigger message is still on the initiation queue.
func (e *Engine) hasUnreadTrigger(tq *triggeredQueue) bool {
	if tq.lastMessage.IsZero() {
		return false
	}
	found, _ := e.QMgr.Browse(tq.initQ, 0, queue.Want{Match: queue.Match{MessageID: tq.lastMessage}}, nil)
	return len(found) > 0
}

// fire starts the queue's channel, or writes the trigger messages.
func (e *Engine) fire(ctx context.Context, tq *triggeredQueue, trigger mqtm.Trigger, d decision) error {
	if tq.startsChannel() {
		// No program would turn a DEPTH trigger back on, so it stays on.
		tq.history.untriggeredPuts, tq.history.abandoned = 0, true
		return e.Channels.Trigger(channelOf(trigger), tq.queue)
	}
	body, err := trigger.Encode()
	if err != nil {
		return err
	}
	var properties []message.Property
	if d.tentative {
		properties = []message.Property{{Name: mqtm.TentativeProperty, Value: message.BoolValue(true)}}
	}
	content, err := message.NewContent(message.BinaryBody(body), properties)
	if err != nil {
		return err
	}
	for range d.triggers {
		if err := e.write(ctx, tq, content); err != nil {
			return err
		}
		tq.history.untriggeredPuts = max(tq.history.untriggeredPuts-1, 0)
	}
	return nil
}

func (e *Engine) write(ctx context.Context, tq *triggeredQueue, content message.Content) error {
	m := &message.Message{Content: content, Descriptor: message.Descriptor{
		Format: mqtm.Format, Encoding: mqtm.Encoding, CCSID: ccsidUTF8, Priority: message.PriorityAsQueue,
		Persistence: message.NotPersistent, PutApplType: putByQMgr, PutApplName: e.QMgr.Name(),
	}}
	unit := e.QMgr.BeginUnlimited()
	defer unit.Backout()
	if err := unit.PutTo(ctx, route.Address{Queue: tq.initQ, QMgr: e.QMgr.Name()}, m); err != nil {
		return err
	}
	// NOTRIGGER is set after the put has been accepted, and before a program can see the message and set TRIGGER again.
	if tq.kind == object.TriggerOnDepth {
		err := e.QMgr.Catalog.Alter(object.Queues, tq.queue, func(def object.Definition) object.Definition {
			if ruleOf(def) != tq.rule {
				return def
			}
			return object.Trigger.With(def, false)
		})
		if err != nil {
			return err
		}
	}
	tq.lastMessage = m.MessageID
	return unit.Commit()
}

// channelOf returns the channel that a trigger names. It is blank for whichever serves the queue.
func channelOf(trigger mqtm.Trigger) string {
	return cmp.Or(strings.TrimSpace(trigger.Data), strings.TrimSpace(trigger.UserData))
}
