package replication

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/replstatus"
	"github.com/ferrymq/ferry/internal/storage/diskwatch"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

func (n *Node) report() report {
	l := n.life.Load()
	r := report{Role: replstatus.InstanceWaiting, HTTP: n.HTTP, AMQP: n.AMQP, File: *cmp.Or(n.file.Load(), new(""))}
	r.Level, r.AgreedLevel = journal.NewestLevel, l.Level()
	if damage := n.damage.Load(); damage != nil {
		r.Damage = *damage
	}
	if l.journal != nil {
		p := l.journal.Progress()
		r.QMID, r.Applied, r.Last = l.storage.QMID(), p.Applied.Index, p.Last
		room := l.journal.Room()
		r.Room, r.Full, r.Declining = &room.Bytes, room.Full() || n.outOfRoom.Load(), l.isDeclining()
		r.Stored = l.journal.Stats().DiskBytes
	}
	if l.voter != nil {
		r.Group, r.Voter, r.Role = l.voter.Group, l.voter.ID, replstatus.InstanceJoining
	}
	r.HungFor = n.Disk.HungFor()
	switch {
	case r.HungFor > 0 || n.outOfRoom.Load():
		r.Role = replstatus.InstanceDown
	case n.receiving.Load():
		r.Role = replstatus.InstanceCopying
	case l.serving.Load() && l.ctx.Err() == nil:
		r.Role = replstatus.InstanceActive
	case l.votes(r.Voter):
		r.Role = replstatus.InstanceStandby
	}
	return r
}

func (n *Node) reports() map[string]report {
	all := map[string]report{n.Instance: n.report()}
	for name, p := range n.peers {
		all[name] = p.seen()
	}
	return all
}

// URLs are where clients reach an instance.
type URLs struct{ HTTP, AMQP string }

// Active names the active instance, if one is known. Raft's word on it is fresher than a report.
func (n *Node) Active() (string, URLs) {
	l := n.life.Load()
	for name, r := range n.reports() {
		if r.Role != replstatus.InstanceActive || name == n.Instance && !l.Leased() {
			continue
		}
		if name != n.Instance && r.Group == n.report().Group && l.ctx.Err() == nil && l.votes(l.voter.ID) {
			if _, leader := l.raft.LeaderWithID(); voterID(leader) != r.Voter {
				continue
			}
		}
		return name, URLs{r.HTTP, r.AMQP}
	}
	return "", URLs{}
}

// Leased reports whether this instance leads, and no other can yet have taken over.
func (n *Node) Leased() bool { return n.life.Load().Leased() }

// AwaitActive sits out an election, if enough instances are in reach to hold one. Its error says why there is none.
func (n *Node) AwaitActive(ctx context.Context) (string, URLs, error) {
	const elections = 12
	for deadline := time.Now().Add(elections * n.ElectionTimeout); ; {
		if name, urls := n.Active(); name != "" {
			return name, urls, nil
		}
		if n.ctx.Err() != nil { // Its reports are no longer fresh.
			return "", URLs{}, reason.Errorf(reason.QMgrNotAvailable, "instance %s is stopping: use another", n.Instance)
		}
		if why, soon := n.whyNoActive(n.reports()); !soon || time.Now().After(deadline) || !sleep(ctx, n.ElectionTimeout/40) {
			return "", URLs{}, reason.Errorf(reason.QMgrNotAvailable, "%s", why)
		}
	}
}

// Others returns the URLs of the other instances that have been heard from.
func (n *Node) Others() (all []URLs) {
	for _, name := range slices.Sorted(maps.Keys(n.peers)) {
		if r := n.peers[name].seen(); r.HTTP != "" {
			all = append(all, URLs{r.HTTP, r.AMQP})
		}
	}
	return all
}

func (n *Node) whyNoActive(reports map[string]report) (why string, soon bool) {
	var away, stuck, blank []string
	grouped, groups := 0, make(map[string]bool)
	for _, name := range slices.Sorted(maps.Keys(reports)) {
		switch r := reports[name]; {
		case r.Role == replstatus.InstanceDown && r.Error == "":
			stuck = append(stuck, name)
		case r.Role == replstatus.InstanceDown:
			away = append(away, name)
		case r.Group == "":
			blank = append(blank, name)
		default:
			grouped, groups[r.Group] = grouped+1, true
		}
	}
	needed, l := len(reports)/2+1, n.life.Load()
	switch head := "no instance of " + n.QMgr.Name + " is active: "; {
	case len(stuck) > 0 && len(reports)-len(away)-len(stuck) < needed:
		return head + fmt.Sprintf("that takes %d of the %d, and the disk hangs or is full at %s; see `ferry replication`", needed, len(reports), strings.Join(stuck, " and ")), false
	case grouped == 0 && len(away) == 0:
		return head + "they are not a group yet; run `ferry replication init` against the one whose data counts", false
	case grouped == 0:
		return head + fmt.Sprintf("those in reach are in no group; start %s, and then, if there has never been one, run `ferry replication init`", strings.Join(away, " and ")), false
	case len(groups) > 1:
		return head + "they are in different groups; stop those whose data does not count, and move their data directories aside", false
	case len(reports)-len(away) < needed:
		return head + fmt.Sprintf("that takes %d of the %d, and this one, %s, cannot reach %s", needed, len(reports), n.Instance, strings.Join(away, " or ")), false
	case grouped < needed && l.voter != nil && !l.leads() && len(l.voters()) > 1:
		return head + fmt.Sprintf("%s cannot vote, having lost data, and the rest are no majority; start those that are down or, "+
			"if there are none, run `ferry replication init --force` against one that has its data", strings.Join(blank, " and ")), false
	default:
		return head + "they are electing one, or copying the journal; see `ferry replication`", true
	}
}

// Status describes all the instances, as this one last heard of them.
func (n *Node) Status() replstatus.Replication {
	reports := n.reports()
	s, own, l := replstatus.Replication{Instance: n.Instance, Warnings: []string{}}, reports[n.Instance], n.life.Load()
	warn := func(format string, args ...any) { s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...)) }
	s.Active, _ = n.Active()
	if s.Active == "" {
		why, _ := n.whyNoActive(reports)
		warn("%s", why)
	}
	for _, name := range slices.Sorted(maps.Keys(reports)) {
		r := reports[name]
		has := r.Last.Index
		if l.leads() { // It knows better than a report that is some moments old.
			has = max(has, l.transport.follower(r.Voter, l.raft.CurrentTerm()).match)
		}
		newest := max(reports[s.Active].Applied, has)
		p, instance := n.peers[name], replstatus.Instance{Name: name, Address: n.Instances[name], URL: r.HTTP, Role: r.Role, Index: has, Lag: newest - has}
		if p != nil {
			instance.Address = *p.address.Load()
		}
		if s.Active != "" && r.Error == "" && r.Role != replstatus.InstanceCopying && r.Group != reports[s.Active].Group {
			instance.Role = replstatus.InstanceWaiting // Whatever it is in a group of its own.
		}
		s.Instances = append(s.Instances, instance)
		switch {
		case r.Error != "":
			warn("instance %s is down: %s", name, r.Error)
		case r.HungFor > 0:
			warn("instance %s is down, since its disk %s", name, diskwatch.Describe(r.HungFor))
		case r.Full || r.Declining:
			warn("the disk of instance %s is full, so it may fall behind, and puts are refused unless most instances have room: free some space there", name)
		case r.Group != "" && own.Group != "" && r.Group != own.Group:
			warn("instances %s and %s are in different groups: stop the one whose data does not count, and move its data directory aside", n.Instance, name)
		case r.Damage != "":
			warn("instance %s is rebuilt from the others as soon as they can spare it, since %s; check its disk", name, r.Damage)
		case p != nil && p.trouble.Load() != nil && r.Role != replstatus.InstanceStandby && r.Role != replstatus.InstanceActive:
			warn("instance %s cannot be brought up to date: %s", name, *cmp.Or(p.trouble.Load(), new("")))
		case r.File != own.File:
			warn("the files of instances %s and %s define different objects: make them the same, and reload each", n.Instance, name)
		}
	}
	return s
}
