//go:build chaos && linux

package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/test/netlab"
)

func (f fault) kill() error {
	return cmp.Or(f.node.end(syscall.SIGKILL), f.waitTimes(1), f.node.start())
}
func (f fault) restart() error {
	return cmp.Or(f.node.end(syscall.SIGTERM), f.waitTimes(1), f.node.start())
}

func (f fault) pause() error {
	return cmp.Or(f.node.process.Signal(syscall.SIGSTOP), f.waitTimes(2), f.node.process.Signal(syscall.SIGCONT))
}

func (f fault) cutPower() error {
	return cmp.Or(f.node.end(syscall.SIGKILL), f.node.disk.cutPower(), f.waitTimes(1), f.node.start())
}

// fillDisk may take the journal's reserve too. A node that then stops, saying why, is started again as systemd would.
func (f fault) fillDisk() error {
	n, free := f.node, pick[int64](f.random, 0, 1<<20, 20<<20, 60<<20)
	f.describe("%d MiB free", free>>20)
	undo, err := n.disk.fill(free)
	if err != nil {
		return err
	}
	if err := cmp.Or(f.waitTimes(2), undo()); err != nil || !strings.Contains(n.lastLog(), "no space left") {
		return err
	}
	wake.Sleep(f.checker, time.Second) // For a write that has failed to show in its health.
	err = retry(f.checker, waitLimit, func() error {
		if !n.hasEnded() && n.status("/healthz") != http.StatusOK {
			return fmt.Errorf("%s has room again, and neither works nor ends:\n%s", n.name, n.logTail())
		}
		return nil
	})
	if err != nil || !n.hasEnded() {
		return err
	}
	f.checker.count("nodes stopped by a full disk")
	return cmp.Or(n.end(syscall.SIGKILL), n.start())
}

// hungDiskLimit is the 15 s in which a hung disk must be noticed, and some more for a busy machine.
const hungDiskLimit = 25 * time.Second

// hangDisk is sometimes brief. Otherwise it lasts until a standby has taken over, or the node says that it is not ready.
func (f fault) hangDisk() (err error) {
	m := f.node.member
	if m.isReplicated() { // Two instances that each waited for a failover would wait for ever.
		if !m.damageLock.TryLock() {
			return errSkipped
		}
		defer m.damageLock.Unlock()
	}
	thaw, err := f.node.disk.freeze()
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, thaw()) }()
	switch {
	case f.random.IntN(3) == 0:
	case m.isReplicated():
		f.awaitCommit(m)
	default:
		f.awaitUnready(f.node)
	}
	return f.waitTimes(2)
}

// write has a queue manager commit something.
func (f fault) write(ctx context.Context, m *member) error {
	return m.mqsc(ctx, fmt.Sprintf("ALTER QL(%s) DESCR('%d')", backouts, time.Now().UnixNano()))
}

func (f fault) awaitCommit(m *member) {
	for {
		ctx, cancel := context.WithTimeout(f.checker, 3*time.Second)
		err := f.write(ctx, m)
		cancel()
		if err == nil || f.wait(100*time.Millisecond) != nil {
			return
		}
		if f.history.undisturbed(f.faultRecord) > hungDiskLimit {
			f.checker.fail("no failover: %s commits nothing while the disk of %s hangs: %v", m.name, f.node.name, err)
			return
		}
	}
}

func (f fault) awaitUnready(n *node) {
	ctx, cancel := context.WithCancel(f.checker)
	defer cancel()
	go func() { _ = f.write(ctx, n.member) }() // An idle node has nothing to notice.
	err := retry(f.checker, hungDiskLimit, func() error {
		if n.status("/readyz") == http.StatusOK {
			wake.Sleep(ctx, 200*time.Millisecond)
			return fmt.Errorf("%s still says that it is ready, %v after its disk hung", n.name, hungDiskLimit)
		}
		return nil
	})
	if err != nil && f.checker.Err() == nil {
		f.checker.fail("falsely ready: %v", err)
	}
}

func (f fault) flipBit() error  { return f.damage(false) }
func (f fault) truncate() error { return f.damage(true) }

// damage corrupts a file. Ferry must repair whatever has copies elsewhere, as a repository always has. It must report other
// damage, unless that is harmless, which the audit then shows.
func (f fault) damage(cut bool) error {
	n, under := f.node, pick(f.random, "journal", "journal", repositoryDir)
	if !n.member.damageLock.TryLock() {
		return errSkipped
	}
	defer n.member.damageLock.Unlock()
	if n.member.awaitHealthy(f.checker, slotTime) != nil {
		return errSkipped
	}
	if err := n.end(syscall.SIGTERM); err != nil {
		return err
	}
	c, err := n.disk.corrupt(under, cut, f.random)
	if errors.Is(err, fs.ErrNotExist) {
		return n.start()
	} else if err != nil {
		return err
	}
	f.describe("%v", c)
	var exit *exec.ExitError
	output, err := exec.Command(f.binary, "journal", "verify", n.dataDir()).CombinedOutput()
	if err != nil && (!errors.As(err, &exit) || exit.ExitCode() != 10) {
		return fmt.Errorf("%v: verify says %w: %s", c, err, output)
	}
	if err == nil || under == repositoryDir || n.member.isReplicated() {
		f.checker.count(map[bool]string{true: "damage harmless or repaired", false: "damage reported and repaired"}[err == nil])
		if err := cmp.Or(n.start(), n.member.awaitHealthy(f.checker, waitLimit)); err != nil {
			return fmt.Errorf("%v: %w", c, err)
		}
		return nil
	}
	f.checker.count("damage reported")
	return cmp.Or(n.disk.undo(c), n.start())
}

func (m *member) awaitHealthy(c *checker, limit time.Duration) error {
	if !m.isReplicated() {
		return nil
	}
	return retry(c, limit, func() error { return m.checkHealthy(c) })
}

func (m *member) checkHealthy(c *checker) error {
	status, err := m.Replication(c)
	if len(status.Warnings) > 0 || slices.ContainsFunc(status.Instances, func(i client.Instance) bool { return i.Role != client.InstanceStandby && i.Name != status.Active }) {
		return fmt.Errorf("%s is not healthy: %+v", m.name, status)
	}
	return err
}

// split divides the nodes at random into a side that includes the fault's node, and the others.
func (f fault) split() (side, others []*node) {
	for _, n := range f.nodes {
		if n == f.node || f.random.IntN(4) == 0 {
			side = append(side, n)
		} else {
			others = append(others, n)
		}
	}
	return side, others
}

// dropTraffic makes the first nodes of each pair drop the packets that come from the second.
func (f fault) dropTraffic(duration time.Duration, pairs ...[2][]*node) (err error) {
	f.describe("%v from %v", pairs[0][0], pairs[0][1])
	for _, pair := range pairs {
		from := []string{"192.0.2.253"} // An unused address, so that the set is never empty.
		for _, n := range pair[1] {
			from = append(from, n.Address)
		}
		for _, n := range pair[0] {
			undo, failed := n.filter(f.number, "input", "ip saddr { "+strings.Join(from, ", ")+" }")
			if failed != nil {
				return failed
			}
			defer func() { err = cmp.Or(err, undo()) }()
		}
	}
	return f.wait(duration)
}

func (f fault) partition() error { return f.partitionFor(3 * f.duration) }

// partitionForLong outlasts the first retries of channels, gossip and TCP.
func (f fault) partitionForLong() error {
	return f.partitionFor(time.Minute + time.Duration(f.random.IntN(15))*time.Second)
}

func (f fault) partitionFor(duration time.Duration) error {
	side, others := f.split()
	return f.dropTraffic(duration, [2][]*node{side, others}, [2][]*node{others, side})
}

func (f fault) partitionOneWay() error {
	side, others := f.split()
	if f.random.IntN(2) == 0 {
		side, others = others, side
	}
	return f.dropTraffic(3*f.duration, [2][]*node{side, others})
}

func (f fault) losePackets() error {
	percent := 5 + f.random.IntN(30)
	f.describe("%d%% into %s", percent, f.node)
	undo, err := f.node.filter(f.number, "input", fmt.Sprint("numgen random mod 100 < ", percent))
	return cmp.Or(err, f.waitTimes(2), undo())
}

// loseAnswers lets requests reach a node, and drops its answers until its clients have given up.
func (f fault) loseAnswers() error {
	n := pick(f.random, f.node, f.member(sendsToP2).nodes[0])
	f.describe("from %s", n)
	undo, err := n.filter(f.number, "output", "ip daddr "+netlab.BridgeAddress)
	return cmp.Or(err, f.wait(answerTimeout+time.Second+f.duration), undo())
}
