//go:build chaos && linux

package chaos

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
)

// change tries an operator's command once, and later repeats the one that undoes it until that succeeds. A command that
// got no answer may have been carried out.
func (f fault) change(duration time.Duration, begin, end func() error) error {
	if err := begin(); err != nil {
		f.describe("not confirmed: %.200v", err)
	} else {
		f.checker.count(f.kind + " confirmed")
	}
	return cmp.Or(f.wait(duration), retry(f.checker, waitLimit, end))
}

// changeMembership is change for MQSC commands that alter a member's role in the cluster, one such change at a time.
func (f fault) changeMembership(m *member, duration time.Duration, begin, end string) error {
	return f.withLocks(func() error {
		f.describe("%s on %s", begin, m.name)
		return f.change(duration, func() error { return m.mqsc(f.checker, begin) }, func() error { return m.mqsc(f.checker, end) })
	}, &m.membershipLock)
}

// briefOrLong returns a duration that is often longer than a channel waits for an unknown name or a full queue.
func (f fault) briefOrLong() time.Duration { return f.duration + pick(f.random, 0, 9*time.Second) }

func (f fault) host() *member { return f.member(pick(f.random, "FR1", "P1", "P2", "REP")) }

func (f fault) suspend() error {
	return f.changeMembership(f.host(), f.duration, "SUSPEND QMGR CLUSTER(C) MODE("+pick(f.random, "QUIESCE", "FORCE")+")", "RESUME QMGR CLUSTER(C)")
}

func (f fault) drain() error {
	m := f.host()
	f.describe("%s", m.name)
	return f.withLocks(func() error {
		return f.change(f.duration, func() error {
			_, err := m.operator.StartDrain(f.checker, "C", m.name)
			return err
		}, func() error { return m.operator.Resume(f.checker, "C", m.name) })
	}, &m.membershipLock)
}

// withdrawQueue leaves WORK on REP alone, so that the name is always known to the gateway, which has no putter to refuse.
func (f fault) withdrawQueue() error {
	at := pick(f.random, [2]string{"P1", "SOLE"}, [2]string{"P1", "SOLE"}, [2]string{"FR1", "WORK"}, [2]string{"P2", "WORK"})
	alter := "ALTER QLOCAL(" + at[1] + ") CLUSTER"
	return f.changeMembership(f.member(at[0]), f.briefOrLong(), alter+"(' ')", alter+"(C)")
}

// withdrawReceiver picks only members that neither publish, subscribe nor route for others, which needs the cluster.
func (f fault) withdrawReceiver() error {
	m := f.member(pick(f.random, "P2", "P2", "FR1"))
	channel := "CHANNEL(C." + m.name + ")"
	do := func(command string) error { return m.mqsc(f.checker, command) }
	f.describe("%s", m.name)
	return f.withLocks(func() error {
		return f.change(f.briefOrLong(), func() error {
			if err := do("STOP " + channel + " MODE(" + pick(f.random, "QUIESCE", "FORCE") + ")"); err != nil {
				return err
			}
			return retry(f.checker, slotTime, func() error { return do("DELETE " + channel) })
		}, func() error {
			return cmp.Or(do("DEFINE "+channel+" CHLTYPE(CLUSRCVR) CLUSTER(C) REPLACE"), do("START "+channel))
		})
	}, &m.membershipLock)
}

// sendsToP2 is the member whose messages are bound to P2.
const sendsToP2 = "FR3"

// remove picks only P2, since a subscriber that is removed would rightly miss publications.
func (f fault) remove() error {
	m, through := f.member("P2"), f.fullRepository()
	f.describe("%s, through %s", m.name, through.name)
	return f.withLocks(func() error {
		defer f.removals.begin()()
		return cmp.Or(
			f.change(f.briefOrLong(),
				func() error { return through.operator.ForceRemove(f.checker, "C", m.name) },
				func() error { return m.mqsc(f.checker, "REFRESH CLUSTER(C)") }),
			retry(f.checker, waitLimit, func() error { return f.checkReturn(m, f.member(sendsToP2)) }))
	}, &m.membershipLock)
}

// checkReturn succeeds once a member that was removed is back, and the sender knows it.
func (f fault) checkReturn(m, sender *member) error {
	wake.Sleep(f.checker, 200*time.Millisecond)
	own, err := m.Cluster(f.checker, "C")
	if err != nil || own.Unpublished > 0 || strings.Contains(fmt.Sprint(own.Warnings), "was removed from cluster") {
		return errors.Join(err, fmt.Errorf("%s is not back: %+v", m.name, own))
	}
	senderView, err := sender.Cluster(f.checker, "C")
	if err != nil || senderView.Group != own.Group || senderView.Index < own.Index {
		return errors.Join(err, fmt.Errorf("%s does not know that %s is back: %+v", sender.name, m.name, senderView))
	}
	return sender.Resolve(f.checker, "LINE", m.name)
}

const extraQueues = 4

// redefine adds, changes or deletes an instance of a cluster queue, and has another member cache the name.
func (f fault) redefine() error {
	owner, user, name := pick(f.random, f.clustered()...), pick(f.random, f.clustered()...), fmt.Sprint("EXTRA", f.random.IntN(extraQueues))
	define := fmt.Sprintf("DEF QL(%s) CLUSTER(C) DESCR('%d') REPLACE", name, f.number)
	command := pick(f.random, "DELETE QL("+name+")", define, define)
	f.describe("%s on %s", command, owner.name)
	_ = user.Resolve(f.checker, name, "") // Either may be down, and the name unknown.
	if owner.mqsc(f.checker, command) == nil {
		f.checker.count(f.kind + " confirmed")
	}
	return nil
}

// redefinePool changes which members host POOL, through any member. P1 always does, and FR2 never.
func (f fault) redefinePool() error {
	through, hosts := pick(f.random, f.clustered()...), pick(f.random, "P*", "P*", "P1", "P*,FR1", "P1,REP")
	f.describe("HOSTS(%s) on %s", hosts, through.name)
	if through.mqsc(f.checker, definePool(hosts, f.number)) == nil { // There may be no quorum.
		f.checker.count(f.kind + " confirmed")
	}
	return nil
}

// restartInTurn skips a node that another fault acts on.
func (f fault) restartInTurn() error {
	for _, i := range f.random.Perm(len(f.nodes)) {
		n := f.nodes[i]
		err := f.withLocks(func() error {
			f.describe("%s at %s", n, time.Now().Format(timeFormat))
			return cmp.Or(n.checkRunning(), n.end(syscall.SIGTERM), n.start(), f.checker.Err())
		}, &n.faultLock)
		if err != nil && !errors.Is(err, errSkipped) {
			return err
		}
		_ = n.member.awaitHealthy(f.checker, slotTime) // Other faults may keep it from that.
	}
	return nil
}

// switchOver moves the replicated queue manager up to BOTHRESH times in a row.
func (f fault) switchOver() error {
	for range 1 + f.random.IntN(backoutThreshold) {
		to, err := f.member("REP").SwitchOver(f.checker, "")
		if err == nil {
			f.describe("to %s", to)
			f.checker.count(f.kind + " confirmed")
		}
		wake.Sleep(f.checker, 500*time.Millisecond+f.duration/2)
	}
	return nil
}
