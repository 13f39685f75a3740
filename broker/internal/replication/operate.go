package replication

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/replstatus"
	"github.com/ferrymq/ferry/internal/storage/diskwatch"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

func refuse(format string, args ...any) error {
	return reason.Errorf(reason.ObjectInUse, format, args...)
}

// Init founds a group on this instance's data. Without force it must hear from every other instance, since any may
// have the data that counts. With force it also leaves a group that has lost its majority for good.
//
// A new group serves only once most instances have joined it, and none leaves another by itself.
func (n *Node) Init(ctx context.Context, force bool) error {
	if hungFor := n.Disk.HungFor(); hungFor > 0 {
		return refuse("the disk of instance %s %s", n.Instance, diskwatch.Describe(hungFor))
	}
	patience := startPatience
	if force || n.report().Group != "" {
		patience = 0
	}
	others := n.askAll(ctx, patience)
	return n.order(ctx, func() error {
		l := n.life.Load()
		if err := n.mayFound(l, others, force); err != nil {
			return err
		}
		if err := cmp.Or(n.endLife(), n.files.forgetVoter()); err != nil {
			return err
		} else if err := n.beginLife(); err != nil {
			return err
		}
		err := n.found(n.life.Load())
		return cmp.Or(n.endLife(), err, n.step())
	})
}

// startPatience lets init follow at once on the commands that start the instances.
const startPatience = 3 * time.Second

// askAll returns fresh reports of the others that answer, and asks the rest again for some time.
func (n *Node) askAll(ctx context.Context, patience time.Duration) map[string]report {
	others := make(map[string]report)
	for deadline := time.Now().Add(patience); ; {
		clear(others)
		for name, p := range n.peers {
			if r, err := p.ask(ctx); err == nil {
				others[name] = r
			}
		}
		if len(others) == len(n.peers) || time.Now().After(deadline) || !sleep(ctx, n.ElectionTimeout/4) {
			return others
		}
	}
}

func (n *Node) mayFound(l *life, others map[string]report, force bool) error {
	own := n.report()
	switch active, _ := n.Active(); {
	case l.journal == nil:
		return refuse("the journal of instance %s is damaged: run this against another, or salvage it first", n.Instance)
	case active == n.Instance || others[active].Role == replstatus.InstanceActive: // Its fresh report counts, not the last one seen.
		return refuse("%s is replicated already, and instance %s is active: an instance that is new or wiped joins by itself", n.QMgr.Name, active)
	case own.Group != "" && !force:
		return refuse("instance %s is in a group already; only if most instances are lost for good, add --force", n.Instance)
	}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		switch r := others[name]; {
		case r.Group != "" && !force:
			return refuse("instance %s is in a group already: start the rest of that or, if they are lost for good, run this against %[1]s with --force", name)
		case r.QMID != "" && own.QMID == "", r.Group != "" && r.Group == own.Group && own.Last.Before(r.Last):
			return refuse("instance %s has data that %s lacks: run this against %s", name, n.Instance, r.HTTP)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		if others[name].Group != "" {
			return refuse("instance %s would stay in the old group: stop it, move its data directory aside, and start it again first", name)
		}
	}
	if force {
		return nil
	}
	return n.checkNoDataIsHidden(others)
}

// checkNoDataIsHidden refuses if an instance cannot say what it has.
func (n *Node) checkNoDataIsHidden(others map[string]report) error {
	for _, name := range slices.Sorted(maps.Keys(n.peers)) {
		if r, answered := others[name]; !answered {
			return refuse("instance %s does not answer, and may have messages that %s lacks: start it or, only if its data is lost for good or does not count, add --force", name, n.Instance)
		} else if r.Damage != "" {
			return refuse("the journal of instance %s is damaged, and may have messages that %s lacks: salvage it or, only if its data does not count, add --force", name, n.Instance)
		}
	}
	return nil
}

// found appends a configuration of one voter, and takes all before it as committed.
func (n *Node) found(l *life) error {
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
	return cmp.Or(v.saveIn(n.files.journal(), first.Term), n.files.forgetRunningAlone())
}

// SwitchOver has another instance, the one named if any, take over. It returns its name without waiting, since the
// queue manager must first finish its calls, this one among them.
func (n *Node) SwitchOver(to string) (string, error) {
	l := n.life.Load()
	next, known := n.peers[to]
	switch {
	case to == n.Instance:
		return to, nil
	case to == "":
		next = n.successor(l)
		if next == nil {
			return "", refuse("no standby is up to date and sound: see ferry replication")
		}
	case !known:
		return "", reason.Errorf(reason.UnknownObjectName, "there is no instance %s: name %s", object.Quote(to), object.OneOf(slices.Sorted(maps.Keys(n.Instances))))
	case !l.mayHandTo(next):
		return "", refuse("instance %s is not a standby that is up to date and sound: see ferry replication", to)
	}
	if next.seen().Full && !l.journal.Room().Full() {
		return "", refuse("the disk of instance %s is full: free some space there first", next.name)
	}
	go func() {
		_ = n.order(n.ctx, func() error { // The caller sees whether another has become active.
			if n.life.Load() != l {
				return nil
			}
			return n.handOver(l, next)
		})
	}()
	return next.name, nil
}

func (l *life) mayHandTo(p *peer) bool {
	const nearly = 1000 // Records.
	r := p.seen()
	return l.leads() && r.Role == replstatus.InstanceStandby && r.Damage == "" && !r.Declining && l.votes(r.Voter) &&
		l.transport.follower(r.Voter, l.raft.CurrentTerm()).match+nearly >= l.journal.Progress().Applied.Index
}

// successor returns the standby that is best placed to take over, or nil. Room counts first, and then records.
func (n *Node) successor(l *life) (best *peer) {
	match := func(p *peer) uint64 { return l.transport.follower(p.seen().Voter, l.raft.CurrentTerm()).match }
	better := func(p, than *peer) bool {
		if ample := l.hasAmpleRoom(p.seen()); ample != l.hasAmpleRoom(than.seen()) {
			return ample
		}
		return match(p) > match(than)
	}
	for _, p := range n.peers {
		if l.mayHandTo(p) && (best == nil || better(p, best)) {
			best = p
		}
	}
	return best
}

// handOver stops the queue manager while it can still commit, and has next, unless nil, elected. The life ends either
// way, since a transfer that fails can leave Raft stuck (hashicorp/raft#696).
func (n *Node) handOver(l *life, next *peer) (err error) {
	defer l.stop()
	if stop := l.stopServing; stop != nil {
		l.serving.Store(false)
		l.stopServing, err = nil, unlessFull(stop())
		if errors.Is(l.journal.Err(), journal.ErrDeposed) {
			return nil
		}
	}
	if next == nil {
		return err
	}
	id := next.seen().Voter
	n.logger.Info("handing the lead over", "to", next.name)
	done := make(chan struct{})
	go func() {
		_ = l.raft.LeadershipTransferToServer(raft.ServerID(id), raft.ServerAddress(id)).Error()
		close(done)
	}()
	select {
	case <-done:
		time.Sleep(n.ElectionTimeout / 20) // The successor may need this instance's vote, which is on its way.
	case <-time.After(2 * n.ElectionTimeout):
	}
	return err
}
