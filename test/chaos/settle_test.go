//go:build chaos && linux

package chaos

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/client"
)

// flowLimit is the 10 s in which channels must resume, and some more for a busy machine.
const flowLimit = 30 * time.Second

// awaitFlow comes when no fault is under way. It sees a new message of each producer reach each destination. That may
// take longer than flowLimit only while a backlog is being delivered there.
func (w *world) awaitFlow() {
	began, firsts := time.Now(), map[*flow]int{}
	for _, f := range w.flows {
		firsts[f] = f.begun()
	}
	for waiting := true; waiting && rest(w.verdict, 50*time.Millisecond); {
		waiting = false
		for _, f := range w.flows {
			for destination, last := range f.lacking(firsts[f]) {
				waiting = true
				if waited := time.Since(began); min(waited, time.Since(last)) > flowLimit || waited > patience {
					w.saveState()
					w.verdict.fail("stuck: %v after every fault was healed, no new %s reach %s, and %d are on their way%s",
						waited.Round(time.Second), f.name, destination, f.backlog(), w.waitingChannels())
					return
				}
			}
		}
	}
	w.slowestFlow = max(w.slowestFlow, time.Since(began))
}

// waitingChannels has a line for each channel with a backlog.
func (w *world) waitingChannels() string {
	var lines strings.Builder
	for _, m := range w.members {
		status, err := m.Status(w.verdict)
		if err != nil {
			fmt.Fprintf(&lines, "\n%s: %v", m.name, err)
		}
		for _, c := range status.Channels {
			if c.Waiting > 0 {
				fmt.Fprintf(&lines, "\n%s on %s is %s with %d messages. %s", c.Name, m.name, c.State, c.Waiting, c.LastError)
			}
		}
	}
	return lines.String()
}

// settle sees messages flow again, stops the producers, waits until the cluster is at rest, and audits the flows.
func (w *world) settle(limit time.Duration) {
	w.awaitFlow()
	w.stopProducing()
	stuck := time.AfterFunc(limit+patience, func() { w.verdict.check(errors.New("stuck: a client never learns an outcome")) })
	defer stuck.Stop()
	w.producers.Wait()
	for _, n := range w.nodes {
		w.verdict.check(n.checkRunning())
	}
	began, quiet := time.Now(), 0
	err := persist(w.verdict, limit, func() error {
		// Queue managers are asked one by one, so a message on its way could be missed once.
		if err := cmp.Or(w.resetAfterRestore(), w.emptiness(), w.agreement()); err != nil {
			quiet = 0
			return err
		} else {
			quiet++
			if quiet < 5 {
				return fmt.Errorf("it has been at rest only %d times in a row", quiet)
			}
		}
		return nil
	})
	if err != nil {
		w.verdict.check(fmt.Errorf("stuck: %w", err))
	}
	if w.verdict.Err() == nil {
		w.t.Logf("at rest %v after the producers stopped", time.Since(began).Round(time.Second))
	}
	w.stopConsuming()
	w.consumers.Wait()
	if w.verdict.Err() != nil {
		return
	}
	for _, f := range w.flows {
		f.audit()
	}
}

func (w *world) emptiness() error {
	for _, m := range w.members {
		status, err := m.Status(w.verdict)
		if err != nil {
			return err
		}
		if len(status.Deepest) > 0 {
			return fmt.Errorf("%s has %+v; channels: %+v", m.name, status.Deepest, slices.DeleteFunc(status.Channels, func(c client.ChannelStatus) bool { return c.Waiting == 0 }))
		}
		for _, c := range status.Channels {
			if c.InDoubt > 0 {
				return fmt.Errorf("%s has messages in doubt: %+v", m.name, c)
			}
		}
	}
	return w.member("REP").checkWhole(w.verdict)
}

// agreement holds what each member knows of the cluster queues against what their owners have.
func (w *world) agreement() error {
	var truth []string
	for _, m := range w.clustered() {
		queues, err := m.Queues(w.verdict, "*")
		if err != nil {
			return err
		}
		for _, q := range queues {
			if q.Name == "WORK" || q.Name == "SOLE" || strings.HasPrefix(q.Name, "EXTRA") {
				truth = append(truth, fmt.Sprint(q.Name, "@", m.name, " ", q.Attributes["description"]))
			}
		}
	}
	slices.Sort(truth)
	var positions []string
	for _, m := range w.clustered() {
		position, err := m.agreesWith(w.verdict, truth, len(w.clustered()))
		if err != nil {
			return err
		} else if m.role == "full" {
			positions = append(positions, position)
		}
	}
	if len(slices.Compact(slices.Clone(positions))) > 1 {
		return fmt.Errorf("the full repositories are at %v", positions)
	}
	return nil
}

func (m *member) agreesWith(v *verdict, truth []string, members int) (position string, err error) {
	cluster, err := m.Cluster(v, "C")
	queues, unlisted := m.ClusterQueues(v, "C")
	cache, uncached := m.ClusterCache(v, "C")
	if err := cmp.Or(err, unlisted, uncached); err != nil {
		return "", err
	}
	down := slices.ContainsFunc(cluster.Members, func(other client.Member) bool { return other.Liveness != "up" || other.Suspended })
	if down || cluster.Unpublished > 0 || m.role == "full" && (cluster.Raft == nil || !cluster.Raft.Quorum || len(cluster.Raft.Voters) != 3 || len(cluster.Members) != members) {
		return "", fmt.Errorf("%s has not settled: %+v %+v", m.name, cluster, cluster.Raft)
	}
	var known []string
	for _, q := range queues {
		if q.Name != "OUT" {
			known = append(known, fmt.Sprint(q.Name, "@", q.QMgr, " ", q.Description))
		}
	}
	owed := slices.DeleteFunc(slices.Clone(truth), func(instance string) bool {
		return m.role != "full" && !strings.Contains(instance, "@"+m.name+" ") &&
			!slices.ContainsFunc(cache, func(e client.CacheEntry) bool { return strings.HasPrefix(instance, e.Name+"@") })
	})
	slices.Sort(known)
	if !slices.Equal(known, owed) {
		return "", fmt.Errorf("%s knows %q, and the owners have %q", m.name, known, owed)
	}
	return fmt.Sprint(cluster.Group, " ", cluster.Index), nil
}
