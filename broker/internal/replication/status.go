package replication

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/replstatus"
	"github.com/ferrymq/ferry/internal/storage/diskwatch"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/wake"
)

func (n *Node) report() report {
	l := n.replica.Load()
	r := report{HTTP: n.HTTP, AMQP: n.AMQP, FileDigest: *cmp.Or(n.fileDigest.Load(), new(FileDigest)), Damage: valueOf(&n.damage), HungFor: n.Disk.HungFor()}
	if warnings := n.Mux.CertificateWarnings(); len(warnings) > 0 {
		r.Certificates = fmt.Sprintf("%.2000s", warnings[0])
	}
	r.Level, r.AgreedLevel = journal.NewestLevel, l.Level()
	if l.journal != nil {
		p := l.journal.Progress()
		r.QMID, r.Applied, r.Last = l.storage.QMID(), p.Applied.Index, p.Last
		room := l.journal.Room()
		r.Room, r.Full, r.Declining = &room.Bytes, room.Full() || n.outOfRoom.Load(), l.isDeclining()
		r.Stored = l.journal.Stats().DiskBytes
	}
	if l.voter != nil {
		r.Group, r.Voter = l.voter.Group, l.voter.ID
	}
	serving := l.serving.Load() && l.ctx.Err() == nil
	r.Role = condition{
		diskFails: r.HungFor > 0 || n.outOfRoom.Load(), receiving: n.receiving.Load(),
		serving: serving, votes: !serving && l.votes(r.Voter), inGroup: l.voter != nil,
	}.role()
	return r
}

func valueOf(text *atomic.Pointer[string]) string { return *cmp.Or(text.Load(), new("")) }

type condition struct{ diskFails, receiving, serving, votes, inGroup bool }

func (c condition) role() replstatus.InstanceRole {
	switch {
	case c.diskFails:
		return replstatus.InstanceDown
	case c.receiving:
		return replstatus.InstanceCopying
	case c.serving:
		return replstatus.InstanceActive
	case c.votes:
		return replstatus.InstanceStandby
	case c.inGroup:
		return replstatus.InstanceJoining
	}
	return replstatus.InstanceWaiting
}

func (n *Node) reports() map[string]report {
	all := map[string]report{n.Instance: n.report()}
	for name, p := range n.peers {
		all[name] = p.lastReport()
	}
	return all
}

// URLs are where clients reach an instance.
type URLs struct{ HTTP, AMQP string }

// Active names the active instance, if one is known. A voter checks the reports against Raft's leader, which is fresher.
func (n *Node) Active() (string, URLs) {
	l := n.replica.Load()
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
func (n *Node) Leased() bool { return n.replica.Load().Leased() }

// AwaitActive waits for an election to end, if enough instances are in reach to hold one. Its error says why none is active.
func (n *Node) AwaitActive(ctx context.Context) (string, URLs, error) {
	const elections = 12
	for deadline := time.Now().Add(elections * n.ElectionTimeout); ; {
		if name, urls := n.Active(); name != "" {
			return name, urls, nil
		}
		if n.watchers.Context().Err() != nil { // Its reports are no longer fresh.
			return "", URLs{}, reason.Errorf(reason.QMgrNotAvailable, "instance %s is stopping: use another", n.Instance)
		}
		if why, soon := n.view().whyNoActive(); !soon || time.Now().After(deadline) || !wake.Sleep(ctx, n.ElectionTimeout/40) {
			return "", URLs{}, reason.Errorf(reason.QMgrNotAvailable, "%s", why)
		}
	}
}

// OtherURLs returns the URLs of the other instances that have ever answered.
func (n *Node) OtherURLs() (all []URLs) {
	for _, name := range slices.Sorted(maps.Keys(n.peers)) {
		if r := n.peers[name].lastReport(); r.hasAnswered() {
			all = append(all, URLs{r.HTTP, r.AMQP})
		}
	}
	return all
}

// groupView is a snapshot of the group, as one instance sees it. Its methods only compute.
type groupView struct {
	qmgr, self, active string
	names              []string // Of all the instances, sorted.
	reports            map[string]report
	follows            bool // This instance does not lead, and is in a group with several voters.
}

func (n *Node) view() groupView {
	l, reports := n.replica.Load(), n.reports()
	active, _ := n.Active()
	return groupView{n.QMgr.Name, n.Instance, active, slices.Sorted(maps.Keys(reports)), reports, !l.leads() && len(l.voters()) > 1}
}

func (v groupView) whyNoActive() (why string, soon bool) {
	var away, stuck, blank []string
	grouped, groups := 0, make(map[string]bool)
	for _, name := range v.names {
		switch r := v.reports[name]; {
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
	total := len(v.names)
	needed := total/2 + 1
	switch head := "no instance of " + v.qmgr + " is active: "; {
	case len(stuck) > 0 && total-len(away)-len(stuck) < needed:
		return head + fmt.Sprintf("that takes %d of the %d, and the disk hangs or is full at %s; see `ferry replication`", needed, total, strings.Join(stuck, " and ")), false
	case grouped == 0 && len(away) == 0:
		return head + "they are not a group yet; run `ferry replication init` against the one whose data counts", false
	case grouped == 0:
		return head + fmt.Sprintf("those in reach are in no group; start %s, and then, if there has never been one, run `ferry replication init`", strings.Join(away, " and ")), false
	case len(groups) > 1:
		return head + "they are in different groups; stop those whose data does not count, and move their data directories aside", false
	case total-len(away) < needed:
		return head + fmt.Sprintf("that takes %d of the %d, and this one, %s, cannot reach %s", needed, total, v.self, strings.Join(away, " or ")), false
	case grouped < needed && v.follows:
		return head + fmt.Sprintf("%s cannot vote, having lost data, and the rest are no majority; start those that are down or, "+
			"if there are none, run `ferry replication init --force` against one that has its data", strings.Join(blank, " and ")), false
	default:
		return head + "they are electing one, or copying the journal; see `ferry replication`", true
	}
}

// Status describes all the instances, by their latest reports.
func (n *Node) Status() replstatus.Replication {
	v, l := n.view(), n.replica.Load()
	s := replstatus.Replication{Instance: v.self, Active: v.active, Warnings: []string{}}
	if v.active == "" {
		why, _ := v.whyNoActive()
		s.Warnings = append(s.Warnings, why)
	}
	for _, name := range v.names {
		address, copyError, confirmed := n.Instances[name], "", uint64(0)
		if p := n.peers[name]; p != nil {
			address, copyError = *p.address.Load(), valueOf(&p.copyError)
		}
		if l.leads() { // The leader knows better than a report that is some moments old.
			confirmed = l.transport.follower(v.reports[name].Voter, l.raft.CurrentTerm()).match
		}
		s.Instances = append(s.Instances, v.instance(name, address, confirmed))
		if warning := v.warning(name, copyError); warning != "" {
			s.Warnings = append(s.Warnings, warning)
		}
	}
	return s
}

func (v groupView) instance(name, address string, confirmed uint64) replstatus.Instance {
	r, active := v.reports[name], v.reports[v.active]
	if v.active != "" && r.Error == "" && r.Role != replstatus.InstanceCopying && r.Group != active.Group {
		r.Role = replstatus.InstanceWaiting // Its role in another group does not count.
	}
	index := max(r.Last.Index, confirmed)
	return replstatus.Instance{Name: name, Address: address, URL: r.HTTP, Role: r.Role, Index: index, Lag: max(active.Applied, index) - index}
}

// warning returns an instance's most serious problem, if it has any.
func (v groupView) warning(name, copyError string) string {
	switch r, own := v.reports[name], v.reports[v.self]; {
	case r.Error != "":
		return fmt.Sprintf("instance %s is down: %s", name, r.Error)
	case r.HungFor > 0:
		return fmt.Sprintf("instance %s is down, since its disk %s", name, diskwatch.Describe(r.HungFor))
	case r.Full || r.Declining:
		return fmt.Sprintf("the disk of instance %s is full, so it may fall behind, and puts are refused unless most instances have room: free some space there", name)
	case r.Group != "" && own.Group != "" && r.Group != own.Group:
		return fmt.Sprintf("instances %s and %s are in different groups: stop the one whose data does not count, and move its data directory aside", v.self, name)
	case r.Damage != "":
		return fmt.Sprintf("instance %s is rebuilt from the others as soon as they can spare it, since %s; check its disk", name, r.Damage)
	case copyError != "" && r.Role != replstatus.InstanceStandby && r.Role != replstatus.InstanceActive:
		return fmt.Sprintf("instance %s cannot be brought up to date: %s", name, copyError)
	case !r.Matches(own.FileDigest):
		return fmt.Sprintf("the files of instances %s and %s define different objects: make them the same, and reload each", v.self, name)
	case r.Certificates != "" && r.Certificates != own.Certificates:
		return fmt.Sprintf("at instance %s, %s", name, r.Certificates)
	}
	return ""
}
