package httpapi

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

func attributesOf(def object.Definition) client.Attributes {
	attributes := client.Attributes{}
	for attribute, value := range def.All() {
		attributes[attribute.Name] = attribute.Show(value)
	}
	return attributes
}

func (s *Server) definition(ns object.Namespace, name string) (object.Definition, error) {
	def, found := s.config.QMgr.Definition(ns, name)
	if !found {
		return def, reason.Errorf(reason.UnknownObjectName, "queue manager %s has no %s %s; names are case-sensitive",
			s.config.QMgr.Name(), ns, object.Quote(name))
	}
	return def, nil
}

func (s *Server) definitions(ns object.Namespace, pattern string) []object.Definition {
	return slices.DeleteFunc(s.config.QMgr.Definitions(ns), func(def object.Definition) bool {
		return !mqsc.Match(cmp.Or(pattern, "*"), def.Name())
	})
}

func statusOfChange(change admin.Change) int {
	if change.Created() {
		return http.StatusCreated
	}
	return http.StatusOK
}

func (s *Server) describeQMgr(warnings []string) client.QMgr {
	m := s.config.QMgr
	return client.QMgr{Name: m.Name(), QMID: m.QMID(), Attributes: attributesOf(m.QMgrDefinition()), Warnings: warnings}
}

func (s *Server) showQMgr(x *exchange) error { return x.reply(http.StatusOK, s.describeQMgr(nil)) }

func (s *Server) setQMgr(x *exchange) error {
	spec := admin.Spec{Type: object.QMgr}
	if err := x.decode(&spec.Attributes); err != nil {
		return err
	}
	change, err := s.config.Admin.Ensure(x.ctx, spec)
	if err != nil {
		return err
	}
	return x.reply(http.StatusOK, s.describeQMgr(change.Warnings))
}

var (
	queueTypes     = map[string]object.Type{"local": object.QLocal, "remote": object.QRemote, "alias": object.QAlias, "model": object.QModel}
	queueTypeWords = slices.Sorted(maps.Keys(queueTypes))
)

func queueTypeWord(def object.Definition) string {
	return strings.ToLower(strings.TrimPrefix(string(def.Type()), "Q"))
}

func (s *Server) queueStatus(name string) *client.QueueStatus {
	status, isLocal := s.config.QMgr.QueueStatus(name)
	if !isLocal {
		return nil
	}
	return &client.QueueStatus{
		Depth: status.Depth, UncommittedPuts: status.UncommittedPuts, UncommittedGets: status.UncommittedGets,
		Consumers: status.Inputs, Producers: status.Outputs, OldestAgeSeconds: int64(status.OldestAge.Seconds()),
		Puts: status.Puts, Gets: status.Gets, LastPut: status.LastPut.UTC(), LastGet: status.LastGet.UTC(),
	}
}

func (s *Server) describeQueue(def object.Definition) client.Queue {
	return client.Queue{Name: def.Name(), Type: queueTypeWord(def), Attributes: attributesOf(def), Status: s.queueStatus(def.Name())}
}

func (s *Server) listQueues(x *exchange) error {
	q := x.query
	wanted, search, limit := q.word("type", queueTypeWords...), strings.ToUpper(q.text("search")), q.number("max", math.MaxInt32, 1, math.MaxInt32)
	withSystem, byDepth := !q.values.Has("system") || q.flag("system"), q.word("order", "name", "depth") == "depth"
	if q.err != nil {
		return q.err
	}
	depths := make(map[string]int)
	defs := slices.DeleteFunc(s.definitions(object.Queues, q.text("name")), func(def object.Definition) bool {
		name := def.Name()
		if wanted != "" && def.Type() != queueTypes[wanted] || !strings.Contains(strings.ToUpper(name), search) || !x.user.Has(auth.Reading, auth.Queue, name) {
			return true
		}
		status, _ := s.config.QMgr.QueueStatus(name)
		depths[name] = status.Depth
		return !withSystem && status.Depth == 0 && strings.HasPrefix(name, "SYSTEM.")
	})
	if byDepth {
		slices.SortStableFunc(defs, func(a, b object.Definition) int { return cmp.Compare(depths[b.Name()], depths[a.Name()]) })
	}
	queues := make([]client.Queue, min(len(defs), limit))
	for i := range queues {
		queues[i] = s.describeQueue(defs[i])
	}
	return x.reply(http.StatusOK, struct {
		Queues []client.Queue `json:"queues"`
		Total  int            `json:"total"`
	}{queues, len(defs)})
}

func (s *Server) showQueue(x *exchange) error {
	def, err := s.definition(object.Queues, x.r.PathValue("queue"))
	if err != nil {
		return err
	}
	return x.reply(http.StatusOK, s.describeQueue(def))
}

func (s *Server) setQueue(x *exchange) error {
	spec := admin.Spec{Type: object.QLocal, Name: x.r.PathValue("queue")}
	if err := x.decode(&spec.Attributes); err != nil {
		return err
	}
	if given, ok := spec.Attributes["type"]; ok {
		word := strings.Join(given, ",")
		if spec.Type, ok = queueTypes[strings.ToLower(word)]; !ok {
			return reason.Errorf(reason.AttributeValueError, "a queue's type is %s, not %s", object.OneOf(queueTypeWords), object.Quote(word))
		}
		delete(spec.Attributes, "type")
	} else if existing, ok := s.config.QMgr.Definition(object.Queues, spec.Name); ok {
		spec.Type = existing.Type()
	}
	change, err := s.config.Admin.Ensure(x.ctx, spec)
	if err != nil {
		return err
	}
	described := s.describeQueue(change.After)
	described.Warnings = change.Warnings
	return x.reply(statusOfChange(change), described)
}

func (s *Server) deleteQueue(x *exchange) error {
	purge := x.query.flag("purge")
	if x.query.err != nil {
		return x.query.err
	}
	if err := s.config.Admin.Delete(x.ctx, object.Queues, x.r.PathValue("queue"), purge); err != nil {
		return err
	}
	return x.replyEmpty(http.StatusNoContent)
}

func (s *Server) clearQueue(x *exchange) error {
	return s.act(x, "CLEAR", "QLOCAL", x.r.PathValue("queue"), nil)
}

func (s *Server) triggerQueue(x *exchange) error {
	if err := s.config.Trigger(x.r.PathValue("queue")); err != nil {
		return err
	}
	return x.replyEmpty(http.StatusNoContent)
}
