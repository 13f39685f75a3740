package replication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/storage/backup"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
)

// A copy of the journal is sent as: an offer, an empty result that accepts it, the journal in the format of a backup, and a result.
const (
	copyStall = time.Minute
	// verifyTimeout limits how long the receiver may take to verify all that it was sent.
	verifyTimeout = 24 * time.Hour
)

// offer is the leader's request to send a copy.
type offer struct {
	Group string `json:"group"`
	QMID  string `json:"qmid,omitempty"`
	Term  uint64 `json:"term"`
	// Voter is the id that the receiver must have. Renew makes it take a new one.
	Voter    voterID `json:"voter,omitempty"`
	Renew    bool    `json:"renew,omitempty"`
	Founding bool    `json:"founding,omitempty"`
	// Lacking, with Renew, is a committed record that the receiver has no room for. It deletes its journal to make room.
	Lacking uint64 `json:"lacking,omitempty"`
}

type copyResult struct {
	Error   string       `json:"error,omitempty"`
	Damaged bool         `json:"damaged,omitempty"` // The copy was damaged.
	Last    journal.Mark `json:"last"`              // The end of the log that the receiver has now.
}

// stallLimitedConn limits the time of each read and write, and not of the whole copy.
type stallLimitedConn struct{ net.Conn }

func (c stallLimitedConn) Read(data []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(copyStall))
	return c.Conn.Read(data)
}

func (c stallLimitedConn) Write(data []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(copyStall))
	return c.Conn.Write(data)
}

// sendCopy goes on if the lead is lost meanwhile, which happens when the quorum needs the receiver.
func (l *localReplica) sendCopy(p *peer, o offer) (r copyResult, err error) {
	p.copying.Lock()
	defer p.copying.Unlock()
	o.Group, o.QMID, o.Founding = l.voter.Group, l.storage.QMID(), l.voter.isFounding()
	conn, err := p.call(l.ctx)
	if err != nil {
		return r, err
	}
	defer conn.Close()
	defer context.AfterFunc(l.ctx, func() { conn.Close() })()
	if r, err = exchange[copyResult](conn, copyStall, &poll{Offer: &o}); err == nil && r.Error == "" {
		r, err = l.writeCopy(p, conn)
	}
	if r.Damaged {
		// The damage may be this instance's. Verify finds a damaged body, and the checkpoint leaves any other damage behind.
		_ = cmp.Or(l.journal.Checkpoint(), l.journal.Verify(l.ctx))
	}
	if r.Error != "" {
		err = errors.New(r.Error)
	}
	if err == nil {
		p.copyError.Store(nil)
		return r, nil
	}
	last := p.copyError.Swap(new(err.Error()))
	if (last == nil || *last != err.Error()) && l.ctx.Err() == nil {
		l.node.logger.Warn("cannot copy the journal to an instance, and will keep trying", "instance", p.name, "error", err)
	}
	return r, err
}

func (l *localReplica) writeCopy(p *peer, conn net.Conn) (copyResult, error) {
	p.keepAfter.Store(l.journal.Progress().Applied.Index)
	snapshot, err := l.journal.Snapshot()
	if err != nil {
		return copyResult{}, err
	}
	l.node.logger.Info("copying the journal to an instance", "instance", p.name, "bytes", snapshot.Size())
	err = backup.WriteUncompressed(stallLimitedConn{conn}, snapshot.Files)
	snapshot.Close()
	if err != nil {
		if r, _ := exchange[copyResult, poll](conn, time.Second, nil); r.Error != "" {
			return r, nil
		}
		return copyResult{}, err
	}
	return exchange[copyResult, poll](conn, verifyTimeout, nil)
}

// receiveCopy runs while no replica is open, so that Raft promises nothing that the swap could take back.
func (n *Node) receiveCopy(conn net.Conn, o offer) copyResult {
	l := n.replica.Load()
	if err := n.checkOffer(l, o); err != nil {
		return copyResult{Error: err.Error()}
	}
	n.receiving.Store(true)
	defer n.receiving.Store(false)
	n.logger.Info("receiving a copy of the journal")
	var r copyResult
	err := n.closeReplica()
	if err == nil && o.Lacking > 0 {
		err = n.discardJournal(l, o.Lacking)
	} else if err == nil && o.Renew {
		err = n.dir.forgetVoter()
	}
	if err == nil {
		r.Last, err = n.takeCopy(conn, l, o)
	}
	if err != nil {
		n.logger.Warn("the copy is not used", "error", err)
		r = copyResult{Error: err.Error(), Damaged: isDamage(err)}
	}
	if err := n.step(); err != nil {
		if !vfs.IsFull(err) {
			n.Fail(err)
		}
		return copyResult{Error: err.Error()}
	}
	return r
}

func (n *Node) checkOffer(l *localReplica, o offer) error {
	switch own := n.report(); {
	case own.Group == "" && own.QMID != "" && own.QMID != o.QMID:
		return fmt.Errorf("it has the data of another queue manager, %s: stop it, and move %s aside", own.QMID, n.QMgr.Dir)
	case own.Group == "" && own.QMID != "" && exists(n.dir.aloneMark()):
		return fmt.Errorf("it has run alone since it left the group: stop it and move %s aside or, if its data counts, do that to the others and run init", n.QMgr.Dir)
	case own.Voter != o.Voter || own.Group != "" && own.Group != o.Group:
		return errors.New("it is not the voter that the copy is for")
	case l.voter != nil && l.voter.number(termKey) > o.Term:
		return errors.New("it knows of a later leader")
	}
	return nil
}

// takeCopy receives, verifies and stages a copy, which the next replica swaps in. A voter's log is replaced only by one that
// is at least as up to date.
func (n *Node) takeCopy(conn net.Conn, old *localReplica, o offer) (journal.Mark, error) {
	incoming := n.dir.incoming()
	defer os.RemoveAll(incoming)
	if err := cmp.Or(os.RemoveAll(incoming), writeJSON(stallLimitedConn{conn}, copyResult{})); err != nil {
		return journal.Mark{}, err
	}
	if err := journal.Unpack(stallLimitedConn{conn}, qmgr.JournalDir(incoming)); err != nil {
		return journal.Mark{}, err
	}
	last, err := n.verifyCopy(incoming)
	if err != nil {
		return last, err
	}
	_ = conn.SetDeadline(time.Time{})
	v := old.voter
	if v == nil || o.Renew {
		v = newVoter(o.Group, n.Instance)
		v.Founding = o.Founding
	} else if own := old.journal.Progress().Last; last.Before(own) {
		return own, nil
	}
	if err := v.saveIn(qmgr.JournalDir(incoming), max(o.Term, last.Term)); err != nil {
		return last, err
	}
	// A journal that was written under another voter id, or under none, may hold the only copy of some messages.
	keepOld := v != old.voter && o.Lacking == 0 && (old.journal == nil || old.journal.Progress().Last.Index > 0)
	if err := n.dir.stage(keepOld); err != nil {
		return last, err
	} else if err := n.dir.forgetRunningAlone(); err != nil {
		return last, err
	}
	n.damage.Store(nil)
	n.logger.Info("the copy is sound, and takes the journal's place", "voter", v.ID, "index", last.Index)
	return last, nil
}

// verifyCopy reads every byte that the copy's state depends on, so that damage never spreads.
func (n *Node) verifyCopy(dir string) (journal.Mark, error) {
	storage, err := qmgr.OpenStorage(qmgr.Config{Name: n.QMgr.Name, Dir: dir, History: -1, Journal: journal.Options{Replicator: new(localReplica)}})
	if err != nil {
		return journal.Mark{}, err
	}
	j := storage.Journal()
	return j.Progress().Last, cmp.Or(j.Verify(n.worker.Context()), j.Close())
}
