//go:build chaos && linux

package chaos

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/wake"
)

// flowLimit is the 10 s in which channels must resume, and some more for a busy machine.
const flowLimit = 30 * time.Second

// awaitFlow runs when no fault is under way. It waits until a new message of each producer has reached each destination.
// That may take longer than flowLimit only while a backlog is being delivered there.
func (h *harness) awaitFlow() {
	began, firsts := time.Now(), map[*flow]int{}
	for _, f := range h.flows {
		firsts[f] = f.begun()
	}
	for waiting := true; waiting && wake.Sleep(h.checker, 50*time.Millisecond); {
		waiting = false
		for _, f := range h.flows {
			for destination, last := range f.notReached(firsts[f]) {
				waiting = true
				if waited := time.Since(began); min(waited, time.Since(last)) > flowLimit || waited > waitLimit {
					h.saveState()
					h.checker.fail("stuck: %v after every fault was healed, no new %s reach %s, and %d are on their way%s",
						waited.Round(time.Second), f.name, destination, f.backlog(), h.waitingChannels())
					return
				}
			}
		}
	}
	h.slowestFlow = max(h.slowestFlow, time.Since(began))
}

// waitingChannels has a line for each channel with a backlog.
func (h *harness) waitingChannels() string {
	var lines strings.Builder
	for _, m := range h.members {
		status, err := m.Status(h.checker)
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

// finishAndAudit waits until messages flow, stops the producers, waits until the cluster is idle, and audits the flows.
func (h *harness) finishAndAudit(limit time.Duration) {
	h.awaitFlow()
	h.stopProducing()
	stuck := time.AfterFunc(limit+waitLimit, func() { h.checker.check(errors.New("stuck: a client never learns an outcome")) })
	defer stuck.Stop()
	h.producers.Wait()
	for _, n := range h.nodes {
		h.checker.check(n.checkRunning())
	}
	began, quiet := time.Now(), 0
	err := retry(h.checker, limit, func() error {
		// Queue managers are asked one by one, so a message on its way could be missed once.
		if err := cmp.Or(h.resetAfterRestore(), h.checkEmpty(), h.checkAgreement()); err != nil {
			quiet = 0
			return err
		}
		quiet++
		if quiet < 5 {
			return fmt.Errorf("the cluster has been idle only %d times in a row", quiet)
		}
		return nil
	})
	if err != nil {
		h.checker.check(fmt.Errorf("stuck: %w", err))
	}
	if h.checker.Err() == nil {
		h.t.Logf("idle %v after the producers stopped", time.Since(began).Round(time.Second))
	}
	h.stopConsuming()
	h.consumers.Wait()
	if h.checker.Err() != nil {
		return
	}
	for _, f := range h.flows {
		f.audit()
	}
}

func (h *harness) checkEmpty() error {
	for _, m := range h.members {
		status, err := m.Status(h.checker)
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
	return h.member("REP").checkHealthy(h.checker)
}

// checkAgreement compares what each member knows of the cluster queues with what their owners have.
func (h *harness) checkAgreement() error {
	var defined []string
	for _, m := range h.clustered() {
		queues, err := m.Queues(h.checker, "*")
		if err != nil {
			return err
		}
		for _, q := range queues {
			if hasManyConsumers(q.Name) || q.Name == "SOLE" || strings.HasPrefix(q.Name, "EXTRA") {
				defined = append(defined, fmt.Sprint(q.Name, "@", m.name, " ", q.Attributes["description"]))
			}
		}
	}
	slices.Sort(defined)
	if err := h.checkPool(defined); err != nil {
		return err
	}
	var positions []string
	for _, m := range h.clustered() {
		position, err := m.checkView(h.checker, defined, len(h.clustered()))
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

// checkPool checks that every member has the same definition of POOL, and that exactly its hosts have an instance of it.
func (h *harness) checkPool(defined []string) error {
	var versions, wanted []string
	for _, m := range h.clustered() {
		result, err := m.MQSC(h.checker, "DISPLAY SHARED(POOL) ALL")
		if len(result.Objects) != 1 {
			return errors.Join(err, fmt.Errorf("%s lacks the definition of POOL: %s", m.name, result.Text))
		}
		pool := result.Objects[0]
		versions = append(versions, fmt.Sprint(pool["hosts"], pool["descr"]))
		for _, pattern := range regexp.MustCompile(`[A-Z0-9*]+`).FindAllString(fmt.Sprint(pool["hosts"]), -1) {
			if matches, _ := path.Match(pattern, m.name); matches {
				wanted = append(wanted, fmt.Sprint("POOL@", m.name, " ", pool["descr"]))
			}
		}
	}
	slices.Sort(wanted)
	instances := slices.DeleteFunc(slices.Clone(defined), func(instance string) bool { return !strings.HasPrefix(instance, "POOL@") })
	if len(slices.Compact(slices.Clone(versions))) > 1 || !slices.Equal(instances, wanted) {
		return fmt.Errorf("the members define POOL as %q, and its instances are %q", versions, instances)
	}
	return nil
}

func (m *member) checkView(c *checker, defined []string, members int) (position string, err error) {
	cluster, err := m.Cluster(c, "C")
	queues, queuesErr := m.ClusterQueues(c, "C")
	cache, cacheErr := m.ClusterCache(c, "C")
	if err := cmp.Or(err, queuesErr, cacheErr); err != nil {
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
	expected := slices.DeleteFunc(slices.Clone(defined), func(instance string) bool {
		return m.role != "full" && !strings.Contains(instance, "@"+m.name+" ") &&
			!slices.ContainsFunc(cache, func(e client.CacheEntry) bool { return strings.HasPrefix(instance, e.Name+"@") })
	})
	slices.Sort(known)
	if !slices.Equal(known, expected) {
		return "", fmt.Errorf("%s knows %q, and the owners have %q", m.name, known, expected)
	}
	return fmt.Sprint(cluster.Group, " ", cluster.Index), nil
}
