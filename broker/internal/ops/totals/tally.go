package totals

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/repository"
)

// Tally has a row for each name of a queue here or in the clusters.
type Tally struct {
	// Missed are the members that have given no figures, and Unlisted the clusters that may have more members.
	Missed   []client.MissedHost
	Unlisted []string

	rows    map[string]*Row
	members [][]report // Each member's reports, in order of its name.
}

// Row lacks its attributes and instances, which are too costly to make for rows that are not shown.
type Row struct {
	client.QueueTotal
	Definition object.Definition // The one here, if any.
	Oldest     time.Time         // When its oldest message arrived.

	// These are the places in Tally.members, from 1, of the last member that was counted, and of the last that shares the queue.
	lastCounted, lastHost int
}

func newTally(defs []object.Definition, own []report, others survey) *Tally {
	t := &Tally{Missed: []client.MissedHost{}, Unlisted: append([]string{}, others.unlisted...), rows: make(map[string]*Row, len(defs))}
	for _, def := range defs {
		t.rows[def.Name()] = &Row{QueueTotal: client.QueueTotal{Name: def.Name(), Type: typeWord(def.Type())}, Definition: def}
	}
	all := slices.Concat(own, others.reports)
	t.members = byMember(all)
	// A member whose queues are unknown may have any of its cluster's.
	unsure := slices.Clone(others.unlisted)
	for _, r := range all {
		if r.unsure {
			unsure = append(unsure, r.cluster)
		}
	}
	for i, reports := range t.members {
		for _, r := range reports {
			t.addQueues(r, i+1, slices.Contains(unsure, r.cluster))
		}
		if failed := slices.IndexFunc(reports, func(r report) bool { return r.missed != nil }); failed >= 0 {
			name := reports[failed].member.Name
			t.Missed = append(t.Missed, client.MissedHost{
				QMgr: name, Reason: int(reason.ClusterResolutionError), Message: name + " is not counted, because " + reports[failed].missed.Error(),
			})
		}
	}
	for _, reports := range t.members {
		t.addHolding(reports)
	}
	return t
}

// byMember keeps the order of one member's reports.
func byMember(reports []report) [][]report {
	byQMID := map[string][]report{}
	for _, r := range reports {
		byQMID[r.member.QMID] = append(byQMID[r.member.QMID], r)
	}
	return slices.SortedFunc(maps.Values(byQMID), func(a, b []report) int {
		return cmp.Or(cmp.Compare(a[0].member.Name, b[0].member.Name), cmp.Compare(a[0].member.QMID, b[0].member.QMID))
	})
}

// addQueues counts a queue once, even if its member shares it in several clusters.
func (t *Tally) addQueues(r report, place int, unsure bool) {
	for name, q := range r.queues {
		row := t.rows[name]
		if row == nil {
			row = &Row{QueueTotal: client.QueueTotal{Name: name, Type: q.Type}}
			t.rows[name] = row
		}
		row.Incomplete = row.Incomplete || unsure
		if r.cluster != "" && row.lastHost != place {
			row.Hosts, row.lastHost = row.Hosts+1, place
		}
		if row.lastCounted != place && q.Type == typeLocal {
			row.lastCounted = place
			row.addInstance(r, q)
		}
	}
}

func (row *Row) addInstance(r report, q client.MemberQueue) {
	if row.Definition.Type() == "" {
		row.Type = typeLocal
	}
	if r.missed != nil {
		row.Incomplete = true
		return
	}
	row.add(r.figures[q.Name], r.at)
	*row.MaxDepth += q.MaxDepth
}

// addHolding counts a member's holding queue once, even if it is reported in several clusters.
func (t *Tally) addHolding(reports []report) {
	for i, r := range reports {
		for name, held := range r.holding {
			_, counted := heldIn(reports[:i], name)
			if row := t.rows[name]; row != nil && row.Hosts > 0 && !counted {
				row.add(held, r.at)
			}
		}
	}
}

func heldIn(reports []report, name string) (held client.QueueFigures, found bool) {
	for _, r := range reports {
		if held, found = r.holding[name]; found {
			break
		}
	}
	return held, found
}

func (row *Row) add(f client.QueueFigures, at time.Time) {
	if row.Status == nil {
		row.Status, row.MaxDepth = new(client.QueueFigures), new(int)
	}
	sum := row.Status
	sum.Depth += f.Depth
	sum.Consumers += f.Consumers
	sum.Producers += f.Producers
	sum.PutRate += f.PutRate
	sum.GetRate += f.GetRate
	sum.Full += f.Full
	if f.Depth > 0 && f.OldestAgeSeconds >= sum.OldestAgeSeconds {
		sum.OldestAgeSeconds, row.Oldest = f.OldestAgeSeconds, at.Add(-time.Duration(f.OldestAgeSeconds)*time.Second)
	}
}

// Rows come in no order.
func (t *Tally) Rows() iter.Seq[*Row] { return maps.Values(t.rows) }

// Instances lists the parts of a cluster queue's row.
func (t *Tally) Instances(name string) (instances []client.QueueInstance) {
	if t.rows[name].Hosts == 0 {
		return nil
	}
	for _, reports := range t.members {
		if instance, found := instanceIn(reports, name); found {
			instances = append(instances, instance)
		}
		if held, found := heldIn(reports, name); found {
			instances = append(instances, client.QueueInstance{QMgr: reports[0].member.Name, Type: typeHolding, Status: &held})
		}
	}
	return instances
}

func instanceIn(reports []report, name string) (instance client.QueueInstance, found bool) {
	for _, r := range reports {
		q, has := r.queues[name]
		if !has {
			continue
		}
		if !found {
			found, instance = true, client.QueueInstance{
				QMgr: r.member.Name, Type: q.Type, MaxDepth: q.MaxDepth, PutInhibited: q.PutInhibited, GetInhibited: q.GetInhibited,
				Missed: r.missed != nil, Down: r.member.Liveness == repository.Down,
			}
			if q.Type == typeLocal && r.missed == nil {
				instance.Status = new(r.figures[name])
			}
		}
		if r.cluster != "" {
			instance.Clusters = append(instance.Clusters, r.cluster)
			instance.Suspended, instance.Draining = instance.Suspended || r.member.Suspended, instance.Draining || r.member.Draining
		}
	}
	return instance, found
}
