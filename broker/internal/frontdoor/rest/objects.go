package rest

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// The types of queue, by the words that both APIs use for them.
var (
	QueueTypes     = map[string]object.Type{"local": object.QLocal, "remote": object.QRemote, "alias": object.QAlias, "model": object.QModel}
	QueueTypeWords = slices.Sorted(maps.Keys(QueueTypes))
)

// QueueTypeWord returns a queue's key in QueueTypes.
func QueueTypeWord(def object.Definition) string {
	return strings.ToLower(strings.TrimPrefix(string(def.Type()), "Q"))
}

func Definition(qm *qmgr.Manager, ns object.Namespace, name string) (object.Definition, error) {
	def, found := qm.Catalog.Definition(ns, name)
	if !found {
		return def, reason.Errorf(reason.UnknownObjectName, "queue manager %s has no %s %s; names are case-sensitive", qm.Name(), ns, object.Quote(name))
	}
	return def, nil
}

// Definitions returns those whose names match a generic name, or all if that is blank.
func Definitions(qm *qmgr.Manager, ns object.Namespace, pattern string) []object.Definition {
	return slices.DeleteFunc(qm.Catalog.Definitions(ns), func(def object.Definition) bool {
		return !mqsc.Match(cmp.Or(pattern, "*"), def.Name())
	})
}

// QueueHints returns a wrapper for handlers. If the queue in the path does not exist, it adds the most similar name
// to the error, for a caller who may see every name.
func QueueHints(qm *qmgr.Manager) func(web.Handler) web.Handler {
	return func(serve web.Handler) web.Handler {
		return func(x *web.Exchange) error {
			err := serve(x)
			_, aboutBranch := errors.AsType[xa.Error](err)
			if aboutBranch || !errors.Is(err, reason.UnknownObjectName) || !x.Principal().CanDisplayAll() {
				return err
			}
			var names []string
			for _, def := range qm.Catalog.Definitions(object.Queues) {
				names = append(names, def.Name())
			}
			return &reason.Error{Code: reason.UnknownObjectName, Cause: web.Describe(err).Message + web.Hint(x.Path("queue"), names)}
		}
	}
}
