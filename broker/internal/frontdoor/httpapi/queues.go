package httpapi

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// queueHandlers serve the definitions and status of queues.
type queueHandlers struct{ *Config }

func (h queueHandlers) describe(def object.Definition) client.Queue {
	described := client.Queue{Name: def.Name(), Type: rest.QueueTypeWord(def), Attributes: attributesOf(def)}
	if status, isLocal := h.QMgr.QueueStatus(def.Name()); isLocal {
		described.Status = &client.QueueStatus{
			Depth: status.Depth, UncommittedPuts: status.UncommittedPuts, UncommittedGets: status.UncommittedGets,
			Consumers: status.Inputs, Producers: status.Outputs, OldestAgeSeconds: int64(status.OldestAge.Seconds()),
			Puts: status.Puts, Gets: status.Gets, LastPut: status.LastPut.UTC(), LastGet: status.LastGet.UTC(),
		}
	}
	return described
}

// list shows only the queues that the caller may read. With system=false it leaves out the empty SYSTEM queues.
func (h queueHandlers) list(x *web.Exchange) error {
	q := x.Query
	wantedType := q.Word("type", rest.QueueTypeWords...)
	search := strings.ToUpper(q.Text("search"))
	limit := q.Number("max", math.MaxInt32, 1, math.MaxInt32)
	withSystem := !q.Has("system") || q.Flag("system")
	byDepth := q.Word("order", "name", "depth") == "depth"
	if q.Err != nil {
		return q.Err
	}
	depths := make(map[string]int)
	defs := slices.DeleteFunc(rest.Definitions(h.QMgr, object.Queues, q.Text("name")), func(def object.Definition) bool {
		name := def.Name()
		matches := (wantedType == "" || def.Type() == rest.QueueTypes[wantedType]) && strings.Contains(strings.ToUpper(name), search)
		if !matches || !x.Principal().Has(auth.Reading, auth.Queue, name) {
			return true
		}
		status, _ := h.QMgr.QueueStatus(name)
		depths[name] = status.Depth
		return !withSystem && status.Depth == 0 && strings.HasPrefix(name, "SYSTEM.")
	})
	if byDepth {
		slices.SortStableFunc(defs, func(a, b object.Definition) int { return cmp.Compare(depths[b.Name()], depths[a.Name()]) })
	}
	queues := make([]client.Queue, min(len(defs), limit))
	for i := range queues {
		queues[i] = h.describe(defs[i])
	}
	return x.ReplyOK(struct {
		Queues []client.Queue `json:"queues"`
		Total  int            `json:"total"`
	}{queues, len(defs)})
}

func (h queueHandlers) show(x *web.Exchange) error {
	def, err := rest.Definition(h.QMgr, object.Queues, x.Path("queue"))
	if err != nil {
		return err
	}
	return x.ReplyOK(h.describe(def))
}

// set defines or alters a queue. Unless the body gives a type, a queue keeps its own, and a new one is local.
func (h queueHandlers) set(x *web.Exchange) error {
	spec := admin.Spec{Type: object.QLocal, Name: x.Path("queue")}
	if err := x.Decode(&spec.Attributes); err != nil {
		return err
	}
	if given, ok := spec.Attributes["type"]; ok {
		word := strings.Join(given, ",")
		if spec.Type, ok = rest.QueueTypes[strings.ToLower(word)]; !ok {
			return reason.Errorf(reason.AttributeValueError, "a queue's type is %s, not %s", object.OneOf(rest.QueueTypeWords), object.Quote(word))
		}
		delete(spec.Attributes, "type")
	} else if existing, ok := h.QMgr.Catalog.Definition(object.Queues, spec.Name); ok {
		spec.Type = existing.Type()
	}
	change, err := h.Admin.Ensure(x.Context(), spec)
	if err != nil {
		return err
	}
	described := h.describe(change.After)
	described.Warnings = change.Warnings
	return x.Reply(statusOfChange(change), described)
}

func (h queueHandlers) delete(x *web.Exchange) error {
	purge := x.Query.Flag("purge")
	if x.Query.Err != nil {
		return x.Query.Err
	}
	return x.ReplyDone(h.Admin.Delete(x.Context(), object.Queues, x.Path("queue"), purge))
}

func (h queueHandlers) clear(x *web.Exchange) error {
	return h.runAction(x, "CLEAR", "QLOCAL", x.Path("queue"), nil)
}

func (h queueHandlers) triggerAgain(x *web.Exchange) error {
	return x.ReplyDone(h.Trigger(x.Path("queue")))
}
