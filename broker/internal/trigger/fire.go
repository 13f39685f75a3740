package trigger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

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

// compose checks the other objects that a trigger needs, and returns what it says.
func (e *Engine) compose(r rule) (mqtm.Trigger, error) {
	trigger := mqtm.Trigger{Queue: r.queue, Process: r.process, Data: r.data}
	if err := e.checkInitQ(r); err != nil || r.xmitQ && r.process == "" {
		return trigger, err
	}
	process, found := e.QMgr.Definition(object.Processes, r.process)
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

func (e *Engine) checkInitQ(r rule) error {
	def, _ := e.QMgr.Definition(object.Queues, r.initQ)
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

// isWaiting reports whether the queue's last trigger message is still on the initiation queue.
func (e *Engine) isWaiting(w *watched) bool {
	if w.lastMessage.IsZero() {
		return false
	}
	found, _ := e.QMgr.Browse(w.initQ, 0, queue.Want{Match: queue.Match{MessageID: w.lastMessage}}, nil)
	return len(found) > 0
}

func (e *Engine) fire(ctx context.Context, w *watched, trigger mqtm.Trigger, v verdict) error {
	if w.startsChannel() {
		// No program would turn a DEPTH trigger back on, so it stays on.
		w.history.owed, w.history.abandoned = 0, true
		return e.Channels.Trigger(cmp.Or(strings.TrimSpace(trigger.Data), strings.TrimSpace(trigger.UserData)), w.queue)
	}
	content, err := contentOf(trigger, v.tentative)
	if err != nil {
		return err
	}
	for range v.triggers {
		if err := e.write(ctx, w, content); err != nil {
			return err
		}
		w.history.owed = max(w.history.owed-1, 0)
	}
	return nil
}

func contentOf(trigger mqtm.Trigger, tentative bool) (message.Content, error) {
	body, err := trigger.Encode()
	if err != nil {
		return nil, err
	}
	var properties []message.Property
	if tentative {
		mark, err := message.ParseProperty(mqtm.TentativeProperty, "boolean", "true")
		if err != nil {
			return nil, err
		}
		properties = append(properties, mark)
	}
	return message.NewContent(message.BinaryBody(body), properties)
}

func (e *Engine) write(ctx context.Context, w *watched, content message.Content) error {
	m := &message.Message{Content: content, Descriptor: message.Descriptor{
		Format: mqtm.Format, Encoding: mqtm.Encoding, CCSID: ccsidUTF8, Priority: message.PriorityAsQueue,
		Persistence: message.NotPersistent, PutApplType: putByQMgr, PutApplName: e.QMgr.Name(),
	}}
	unit := e.QMgr.BeginUnlimited()
	defer unit.Backout()
	if err := unit.PutTo(ctx, route.Address{Queue: w.initQ, QMgr: e.QMgr.Name()}, m); err != nil {
		return err
	}
	// NOTRIGGER comes once the message has its room, and before a program can see it and turn TRIGGER back on.
	if w.kind == object.TriggerOnDepth {
		err := e.QMgr.Amend(object.Queues, w.queue, func(def object.Definition) object.Definition {
			if ruleOf(def) != w.rule {
				return def
			}
			return object.Trigger.With(def, false)
		})
		if err != nil {
			return err
		}
	}
	w.lastMessage = m.MessageID
	return unit.Commit()
}
