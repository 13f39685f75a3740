package events

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/event"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/repository"
)

// member is what was last reported of one member of one cluster. It is stored, because a restarted queue manager could not
// otherwise tell a new member from one that it has yet to hear from again.
type member struct {
	Name      string `json:"name"`
	Run       string `json:"run,omitempty"`
	Down      bool   `json:"down,omitempty"`
	Suspended bool   `json:"suspended,omitempty"`
}

// news is a kind of event, and what its text says between the member's name and the cluster's.
type news struct{ kind, phrase string }

// compare returns a member's new record, which is zero if it is no member, and the events that lead there from the last one.
func compare(last member, now repository.Sighting) (member, []news) {
	known := last != member{}
	switch {
	case !known && (now.Removed || now.Withdrawn):
		return member{}, nil
	case now.Removed:
		return member{}, []news{{event.MemberRemoved, "was removed by force from"}}
	case now.Withdrawn:
		return member{}, []news{{event.MemberLeft, "has left"}}
	}
	next, all := last, []news(nil)
	next.Name = now.Name
	if !known {
		all = append(all, news{event.MemberJoined, "has joined"})
	}
	switch now.Liveness {
	case repository.Down:
		next.Down = true
		if !last.Down && now.Stopped {
			all = append(all, news{event.MemberDown, "has stopped, and is down in"})
		} else if !last.Down {
			all = append(all, news{event.MemberDown, "does not answer, and is down in"})
		}
	case repository.Up:
		next.Down, next.Run, next.Suspended = false, now.Run, now.Suspended
		if last.Down {
			all = append(all, news{event.MemberUp, "is up again in"})
		} else if last.Run != "" && last.Run != now.Run {
			all = append(all, news{event.MemberUp, "has restarted, and is up in"})
		}
		if now.Suspended && !last.Suspended {
			all = append(all, news{event.MemberSuspended, "is suspended from"})
		} else if !now.Suspended && last.Suspended {
			all = append(all, news{event.MemberResumed, "has resumed in"})
		}
	}
	return next, all
}

type memberWatch struct {
	qm       *qmgr.Manager
	clusters *cluster.Manager
	logger   hclog.Logger
	table    table.Table[member]
	members  map[string]member // By cluster and QMID, with a blank between them.
	// searching is empty unless the last run was of a release that stored no members. It then has the clusters whose members
	// are still being found, and have not just joined.
	searching []string
}

// watchedKey keeps the table from being empty after a run in no cluster.
const watchedKey = "watched"

func newMemberWatch(qm *qmgr.Manager, clusters *cluster.Manager, logger hclog.Logger) *memberWatch {
	w := &memberWatch{qm: qm, clusters: clusters, logger: logger, table: table.Open[member](qm.Tables(), table.MembersReported), members: map[string]member{}}
	stored, _ := w.table.All() // A member whose record cannot be read is reported as new.
	maps.Copy(w.members, stored)
	if len(stored) == 0 && !qm.IsFirstRun() {
		w.searching = clusters.Names()
	}
	return w
}

// run rests after each pass, so that a large cluster that keeps changing takes only part of a processor.
func (w *memberWatch) run(ctx context.Context) {
	const restPerWork = 4
	for ctx.Err() == nil {
		changed, began := w.clusters.SightingChanges.Next(), time.Now()
		unit := w.qm.BeginUnlimited()
		for name, sightings := range w.clusters.Sightings(w.known) {
			if ctx.Err() == nil {
				w.report(unit, name, sightings)
			}
		}
		w.record(unit, watchedKey, member{Name: w.qm.Name()})
		worked := time.Since(began)
		if err := unit.Commit(); err != nil {
			w.logger.Debug("some member events may be repeated after a restart", "error", err)
		}
		wake.Sleep(ctx, restPerWork*worked)
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// known gives the names of a cluster's reported members, by QMID.
func (w *memberWatch) known(clusterName string) map[string]string {
	names := map[string]string{}
	for key, m := range w.members {
		if qmid, found := strings.CutPrefix(key, clusterName+" "); found {
			names[qmid] = m.Name
		}
	}
	return names
}

func (w *memberWatch) report(unit *qmgr.Unit, clusterName string, sightings []repository.Sighting) {
	searching := slices.Contains(w.searching, clusterName)
	for _, s := range sightings {
		key := clusterName + " " + s.QMID
		next, all := compare(w.members[key], s)
		if searching && w.members[key] == (member{}) {
			all = nil
		}
		if s.QMID == w.qm.QMID() && !s.Searching {
			w.searching = slices.DeleteFunc(w.searching, func(name string) bool { return name == clusterName })
		}
		for _, n := range all {
			w.qm.Events.Emit(event.Event{
				Kind: n.kind, Object: s.Name, Text: s.Name + " " + n.phrase + " cluster " + clusterName,
				Details: event.Details{"cluster": clusterName, "qmid": s.QMID},
			})
		}
		w.record(unit, key, next)
	}
	// A queue manager that is out of a cluster hears no more of the others.
	if slices.ContainsFunc(sightings, func(s repository.Sighting) bool { return s.QMID == w.qm.QMID() && (s.Removed || s.Withdrawn) }) {
		for qmid := range w.known(clusterName) {
			w.record(unit, clusterName+" "+qmid, member{})
		}
	}
}

func (w *memberWatch) record(unit *qmgr.Unit, key string, m member) {
	switch m {
	case w.members[key]:
	case member{}:
		delete(w.members, key)
		w.table.Delete(unit.Entry(), key)
	default:
		w.members[key] = m
		w.table.Set(unit.Entry(), key, m)
	}
}
