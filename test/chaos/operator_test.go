//go:build chaos && linux

package chaos

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"
)

// change tries an operator's command once, and later insists on the one that undoes it, since a command that got no answer
// may have been carried out.
func (f fault) change(lasts time.Duration, begin, end func() error) error {
	if err := begin(); err != nil {
		f.describe("not confirmed: %.200v", err)
	} else {
		f.verdict.count(f.kind + " confirmed")
	}
	return cmp.Or(f.wait(lasts), persist(f.verdict, patience, end))
}

// changeStanding is change for MQSC commands that alter a member's part in the cluster, one such change at a time.
func (f fault) changeStanding(m *member, lasts time.Duration, begin, end string) error {
	return f.holding(func() error {
		f.describe("%s on %s", begin, m.name)
		return f.change(lasts, func() error { return m.mqsc(f.verdict, begin) }, func() error { return m.mqsc(f.verdict, end) })
	}, &m.ruling)
}

// briefOrLong is often past the seconds for which a queue manager lets an unknown name or a full queue be.
func (f fault) briefOrLong() time.Duration { return f.lasts + pick(f.random, 0, 9*time.Second) }

func (f fault) host() *member { return f.member(pick(f.random, "FR1", "P1", "P2", "REP")) }

func (f fault) suspend() error {
	return f.changeStanding(f.host(), f.lasts, "SUSPEND QMGR CLUSTER(C) MODE("+pick(f.random, "QUIESCE", "FORCE")+")", "RESUME QMGR CLUSTER(C)")
}

func (f fault) drain() error {
	m := f.host()
	f.describe("%s", m.name)
	return f.holding(func() error {
		return f.change(f.lasts, func() error {
			_, err := m.operator.StartDrain(f.verdict, "C", m.name)
			return err
		}, func() error { return m.operator.Resume(f.verdict, "C", m.name) })
	}, &m.ruling)
}

// withdrawQueue leaves WORK on REP alone, so that the name is always known to the gateway, which has no putter to refuse.
func (f fault) withdrawQueue() error {
	at := pick(f.random, [2]string{"P1", "SOLE"}, [2]string{"P1", "SOLE"}, [2]string{"FR1", "WORK"}, [2]string{"P2", "WORK"})
	alter := "ALTER QLOCAL(" + at[1] + ") CLUSTER"
	return f.changeStanding(f.member(at[0]), f.briefOrLong(), alter+"(' ')", alter+"(C)")
}

// withdrawReceiver keeps to members that neither publish, subscribe nor route for others: outside the cluster they could not.
func (f fault) withdrawReceiver() error {
	m := f.member(pick(f.random, "P2", "P2", "FR1"))
	channel := "CHANNEL(C." + m.name + ")"
	do := func(command string) error { return m.mqsc(f.verdict, command) }
	f.describe("%s", m.name)
	return f.holding(func() error {
		return f.change(f.briefOrLong(), func() error {
			if err := do("STOP " + channel + " MODE(" + pick(f.random, "QUIESCE", "FORCE") + ")"); err != nil {
				return err
			}
			return persist(f.verdict, slotTime, func() error { return do("DELETE " + channel) })
		}, func() error {
			return cmp.Or(do("DEFINE "+channel+" CHLTYPE(CLUSRCVR) CLUSTER(C) REPLACE"), do("START "+channel))
		})
	}, &m.ruling)
}

// sendsToP2 is the member whose messages are bound to P2.
const sendsToP2 = "FR3"

// remove keeps to P2, since a subscriber that is removed is owed no publications.
func (f fault) remove() error {
	m, through := f.member("P2"), f.fullRepository()
	f.describe("%s, through %s", m.name, through.name)
	return f.holding(func() error {
		defer f.removals.begin()()
		return cmp.Or(
			f.change(f.briefOrLong(),
				func() error { return through.operator.ForceRemove(f.verdict, "C", m.name) },
				func() error { return m.mqsc(f.verdict, "REFRESH CLUSTER(C)") }),
			persist(f.verdict, patience, func() error { return f.checkReturn(m, f.member(sendsToP2)) }))
	}, &m.ruling)
}

// checkReturn succeeds once a member that was removed is back, and a sender has heard.
func (f fault) checkReturn(m, sender *member) error {
	rest(f.verdict, 200*time.Millisecond)
	own, err := m.Cluster(f.verdict, "C")
	if err != nil || own.Unpublished > 0 || strings.Contains(fmt.Sprint(own.Warnings), "was removed from cluster") {
		return errors.Join(err, fmt.Errorf("%s is not back: %+v", m.name, own))
	}
	heard, err := sender.Cluster(f.verdict, "C")
	if err != nil || heard.Group != own.Group || heard.Index < own.Index {
		return errors.Join(err, fmt.Errorf("%s has not heard that %s is back: %+v", sender.name, m.name, heard))
	}
	return sender.Resolve(f.verdict, "LINE", m.name)
}

const extraQueues = 4

// redefine adds, changes or deletes an instance of a cluster queue, and has another member cache the name.
func (f fault) redefine() error {
	owner, user, name := pick(f.random, f.clustered()...), pick(f.random, f.clustered()...), fmt.Sprint("EXTRA", f.random.IntN(extraQueues))
	define := fmt.Sprintf("DEF QL(%s) CLUSTER(C) DESCR('%d') REPLACE", name, f.number)
	command := pick(f.random, "DELETE QL("+name+")", define, define)
	f.describe("%s on %s", command, owner.name)
	_ = user.Resolve(f.verdict, name, "") // Either may be down, and the name unknown.
	if owner.mqsc(f.verdict, command) == nil {
		f.verdict.count(f.kind + " confirmed")
	}
	return nil
}

// restartInTurn passes over a node that another fault has.
func (f fault) restartInTurn() error {
	for _, i := range f.random.Perm(len(f.nodes)) {
		n := f.nodes[i]
		err := f.holding(func() error {
			f.describe("%s at %s", n, time.Now().Format(clock))
			return cmp.Or(n.checkRunning(), n.end(syscall.SIGTERM), n.start(), f.verdict.Err())
		}, &n.claim)
		if err != nil && !errors.Is(err, errSkipped) {
			return err
		}
		_ = n.member.awaitWhole(f.verdict, slotTime) // Other faults may keep it from that.
	}
	return nil
}

// switchOver moves the replicated queue manager up to BOTHRESH times in a row.
func (f fault) switchOver() error {
	for range 1 + f.random.IntN(backoutThreshold) {
		to, err := f.member("REP").SwitchOver(f.verdict, "")
		if err == nil {
			f.describe("to %s", to)
			f.verdict.count(f.kind + " confirmed")
		}
		rest(f.verdict, 500*time.Millisecond+f.lasts/2)
	}
	return nil
}
