//go:build chaos && linux

package chaos

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

func (f fault) fullRepository() *member { return f.member(pick(f.random, "FR1", "FR2", "FR3")) }

// promotable members need certificates for a full repository.
var promotable = []string{"P1", "GW", "REP"}

func (f fault) promote() error {
	m := f.member(pick(f.random, promotable...))
	return f.withLocks(func() error {
		return f.changeMembership(m, f.briefOrLong(), "ALTER QMGR REPOS(C)", "ALTER QMGR REPOS(' ')")
	}, &f.promotionLock)
}

func (f fault) demote() error {
	m := f.fullRepository()
	return f.withLocks(func() error {
		return f.changeMembership(m, f.briefOrLong(), "ALTER QMGR REPOS(' ')", "ALTER QMGR REPOS(C)")
	}, &f.demotionLock)
}

// whileStopped changes a node's data, and starts it whether or not that has worked.
func (n *node) whileStopped(change func() error) error {
	if err := cmp.Or(n.checkRunning(), n.end(syscall.SIGTERM)); err != nil {
		return err
	}
	return cmp.Or(n.disk.syncAfter(change()), n.start())
}

// wipe deletes a stopped node's repository, or only empties its Raft log.
func (f fault) wipe(n *node) error {
	dir := filepath.Join(n.dataDir(), repositoryDir)
	logs, err := filepath.Glob(filepath.Join(dir, "*", "raft", "*", "raft.db"))
	if len(logs) == 0 || f.random.IntN(2) == 0 {
		f.describe("%s loses its repository", n)
		return cmp.Or(err, os.RemoveAll(dir))
	}
	f.describe("%s has its raft.db emptied", n)
	for _, path := range logs {
		err = errors.Join(err, os.Truncate(path, 0))
	}
	return err
}

func (f fault) wipeRepository() error {
	n := f.fullRepository().nodes[0]
	return f.withLocks(func() error { return n.whileStopped(func() error { return f.wipe(n) }) }, &n.faultLock)
}

// backUp takes a backup. Once the node is stopped, restore replaces its data with that backup.
func (f fault) backUp(n *node) (restore func() error, err error) {
	file, err := os.Create(filepath.Join(f.dir, n.name+".tar.gz"))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(n.member.Backup(f.checker, file, nil), file.Close()); err != nil {
		return nil, fmt.Errorf("backup of %s: %w", n, err)
	}
	return func() error {
		f.describe("%s is restored", n)
		f.restored.Store(true)
		return cmp.Or(os.RemoveAll(n.dataDir()), run(f.binary, "restore", file.Name(), n.dataDir()))
	}, nil
}

// resetAfterRestore is the operator's step after a restore. A notice of subscriptions that reached FR2 after its backup
// leaves a gap, and its channel rightly stops. No other channel may.
func (h *harness) resetAfterRestore() error {
	if !h.restored.Load() {
		return nil
	}
	for _, m := range h.clustered() {
		status, err := m.Status(h.checker)
		for _, c := range status.Channels {
			if (c.Name == "C.FR2" || m.name == "FR2") && c.State == "STOPPED" && strings.Contains(c.LastError, "checkpoints disagree") {
				h.checker.count("channels reset after a restore")
				err = cmp.Or(err, m.mqsc(h.checker, "RESET CHANNEL("+c.Name+")"))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// restoreRepository restores FR2 from a backup, sometimes one from before a change of its definitions.
func (f fault) restoreRepository() error {
	m := f.member("FR2")
	n := m.nodes[0]
	return f.withLocks(func() error {
		restore, err := f.backUp(n)
		if err != nil {
			return err
		}
		if f.random.IntN(2) == 0 {
			err = m.mqsc(f.checker, fmt.Sprintf("DEF QL(EXTRA0) CLUSTER(C) DESCR('%d') REPLACE", f.number))
		}
		return cmp.Or(err, f.waitTimes(1), n.whileStopped(restore))
	}, &m.membershipLock, &n.faultLock)
}

// loseRepositories leaves no copy of the directory: one full repository is restored, and the others are wiped. Meanwhile a
// member is down, with messages waiting for it, so that the new directory lacks it for a while.
func (f fault) loseRepositories() error {
	absent, restored := f.member(pick(f.random, "P1", "P2", "GW")).nodes[0], f.member("FR2").nodes[0]
	full := []*node{f.member("FR1").nodes[0], restored, f.member("FR3").nodes[0]}
	return f.withLocks(func() error {
		f.describe("%s is down", absent)
		return absent.whileStopped(func() error { return cmp.Or(f.replaceStores(full, restored), f.wait(8*time.Second+f.duration)) })
	}, &f.promotionLock, &restored.member.membershipLock, &absent.faultLock, &full[0].faultLock, &full[1].faultLock, &full[2].faultLock)
}

func (f fault) replaceStores(full []*node, restored *node) error {
	restore, err := f.backUp(restored)
	if err != nil {
		return err
	}
	for _, n := range full {
		err = cmp.Or(err, n.checkRunning(), n.end(syscall.SIGTERM))
	}
	for _, n := range full {
		if n == restored {
			err = cmp.Or(err, n.disk.syncAfter(restore()))
		} else {
			err = cmp.Or(err, n.disk.syncAfter(f.wipe(n)))
		}
	}
	for _, n := range full {
		err = cmp.Or(err, n.start())
	}
	return err
}
