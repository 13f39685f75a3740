package replication

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/replstatus"
	"github.com/ferrymq/ferry/internal/storage/diskwatch"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/wake"
)

func refuse(format string, args ...any) error {
	return reason.Errorf(reason.ObjectInUse, format, args...)
}

// Init founds a group on this instance's data. Without force, every other instance must answer, since any may have the data
// that counts. With force, this instance may also leave a group that has lost its majority for good.
//
// A new group serves only once most instances have joined it, and no instance leaves another group by itself.
func (n *Node) Init(ctx context.Context, force bool) error {
	if hungFor := n.Disk.HungFor(); hungFor > 0 {
		return refuse("the disk of instance %s %s", n.Instance, diskwatch.Describe(hungFor))
	}
	wait := startupWait
	if force || n.report().Group != "" {
		wait = 0
	}
	fresh := n.askAll(ctx, wait)
	return n.submit(ctx, func() error {
		view := n.view()
		fresh[n.Instance] = view.reports[n.Instance]
		view.reports = fresh
		if err := view.checkInit(force); err != nil {
			return err
		}
		if err := n.closeReplica(); err != nil {
			return err
		} else if err := n.dir.forgetVoter(); err != nil {
			return err
		} else if err := n.openReplica(); err != nil {
			return err
		}
		err := n.foundGroup(n.replica.Load())
		return cmp.Or(n.closeReplica(), err, n.step())
	})
}

// startupWait is how long Init waits for the other instances, so that it can follow at once on the commands that start them.
const startupWait = 3 * time.Second

// askAll returns fresh reports of the other instances that answer. It keeps trying for the given time until all do.
func (n *Node) askAll(ctx context.Context, wait time.Duration) map[string]report {
	for deadline := time.Now().Add(wait); ; {
		others := make(map[string]report)
		for name, p := range n.peers {
			if r, err := p.pollOnce(ctx); err == nil {
				others[name] = r
			}
		}
		if len(others) == len(n.peers) || time.Now().After(deadline) || !wake.Sleep(ctx, n.ElectionTimeout/4) {
			return others
		}
	}
}

// checkInit refuses to found a group if that could lose messages. The view has only the instances that have just answered.
func (v groupView) checkInit(force bool) error {
	own := v.reports[v.self]
	switch {
	case own.Room == nil: // Only an open journal reports its room.
		return refuse("the journal of instance %s is damaged: run this against another, or salvage it first", v.self)
	case v.active == v.self || v.reports[v.active].Role == replstatus.InstanceActive:
		return refuse("%s is replicated already, and instance %s is active: an instance that is new or wiped joins by itself", v.qmgr, v.active)
	case own.Group != "" && !force:
		return refuse("instance %s is in a group already; only if most instances are lost for good, add --force", v.self)
	}
	others := slices.DeleteFunc(slices.Clone(v.names), func(name string) bool { return name == v.self })
	for _, name := range others {
		switch r := v.reports[name]; {
		case r.Group != "" && !force:
			return refuse("instance %s is in a group already: start the rest of that or, if they are lost for good, run this against %[1]s with --force", name)
		case r.QMID != "" && own.QMID == "", r.Group != "" && r.Group == own.Group && own.Last.Before(r.Last):
			return refuse("instance %s has data that %s lacks: run this against %s", name, v.self, r.HTTP)
		}
	}
	for _, name := range others {
		switch r, answered := v.reports[name]; {
		case r.Group != "":
			return refuse("instance %s would stay in the old group: stop it, move its data directory aside, and start it again first", name)
		case !answered && !force:
			return refuse("instance %s does not answer, and may have messages that %s lacks: start it or, only if its data is lost for good or does not count, add --force", name, v.self)
		case r.Damage != "" && !force:
			return refuse("the journal of instance %s is damaged, and may have messages that %s lacks: salvage it or, only if its data does not count, add --force", name, v.self)
		}
	}
	return nil
}

// foundGroup appends a configuration of one voter, and treats all earlier records as committed.
func (n *Node) foundGroup(l *localReplica) error {
	v, last := newVoter(rand.Text(), n.Instance), l.journal.Progress().Last
	v.Founding = true
	alone := raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(v.ID), Address: raft.ServerAddress(v.ID)}}}
	first := journal.Record{Mark: journal.Mark{Index: last.Index + 1, Term: last.Term + 1}, Kind: journal.Members, Data: raft.EncodeConfiguration(alone)}
	// The second record shows the first as applied, so that every later recovery starts from this configuration.
	second := journal.Record{Mark: journal.Mark{Index: first.Index + 1, Term: first.Term}, Kind: journal.Filler}
	if err := l.journal.Store([]journal.Record{first}); err != nil {
		return err
	} else if err := l.journal.ApplyThrough(first.Index); err != nil {
		return err
	} else if err := l.journal.Store([]journal.Record{second}); err != nil {
		return err
	}
	n.logger.Info("founding a group", "group", v.Group, "voter", v.ID)
	if err := v.saveIn(n.dir.journal(), first.Term); err != nil {
		return err
	}
	return n.dir.forgetRunningAlone()
}
