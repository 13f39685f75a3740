package diagnose

import (
	"strings"

	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/internal/mq/mqtext"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// checkHeld reports the messages that consumers here have drawn from other members, if they cannot go back or have been here long.
func (x *examination) checkHeld() {
	for _, h := range x.Through.Held() {
		count := mqtext.Count(h.Depth, "message")
		if h.Stuck != nil {
			x.report("backlog", h.Queue, "%s holds %s of cluster queue %s, and cannot hand back what no consumer takes: %v", h.Holding, count, h.Queue, h.Stuck)
		} else if h.OldestAge >= x.age && h.UncommittedGets > 0 {
			x.report("consumers", h.Queue, "consumers here have drawn %s of cluster queue %s and not committed, the oldest for %v: see DISPLAY CONN(*) TYPE(HANDLE)",
				count, h.Queue, h.OldestAge)
		}
	}
}

// describeQueue names a holding queue by its cluster queue. If it has been deleted, its own name still has most of that.
func (d Diagnoser) describeQueue(name string) string {
	clusterQueue, isHolding := strings.CutPrefix(name, catalog.HoldingPrefix)
	if !isHolding {
		return name
	}
	if def, found := d.QMgr.Catalog.Definition(object.Queues, name); found {
		clusterQueue, _ = catalog.HeldFor(def)
	}
	return clusterQueue + " (held for its consumers)"
}
