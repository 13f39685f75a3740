package replication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/storage/backup"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
)

// A copy is an offer, an empty receipt that accepts it, the journal in the format of a backup, and a receipt.
const (
	copyStall = time.Minute
	// checkTime bounds the receiver's reading of all that it was sent.
	checkTime = 24 * time.Hour
)

// offer comes from a leader.
type offer struct {
	Group string `json:"group"`
	QMID  string `json:"qmid,omitempty"`
	Term  uint64 `json:"term"`
	// Voter is who the receiver must be. Renew has it take a new id.
	Voter    voterID `json:"voter,omitempty"`
	Renew    bool    `json:"renew,omitempty"`
	Founding bool    `json:"founding,omitempty"`
	// Lacking, with Renew, is a committed record that the receiver has no room for. It deletes its journal to make some.
	Lacking uint64 `json:"lacking,omitempty"`
}

type receipt struct {
	Error   string       `json:"error,omitempty"`
	Damaged bool         `json:"damaged,omitempty"` // The copy was.
	Last    journal.Mark `json:"last"`              // Of the log that the receiver has now.
}

// paced bounds the time of each read and write, and not of all together.
type paced struct{ net.Conn }

func (p paced) Read(data []byte) (int, error) {
	_ = p.SetDeadline(time.Now().Add(copyStall))
	return p.Conn.Read(data)
}

func (p paced) Write(data []byte) (int, error) {
	_ = p.SetDeadline(time.Now().Add(copyStall))
	return p.Conn.Write(data)
}

// sendCopy goes on if the lead is lost meanwhile, as it is when the quorum needs the receiver.
func (l *life) sendCopy(p *peer, o offer) (r receipt, err error) {
	p.copying.Lock()
	defer p.copying.Unlock()
	o.Group, o.QMID, o.Founding = l.voter.Group, l.storage.QMID(), l.voter.isFounding()
	conn, err := p.call(l.ctx)
	if err != nil {
		return r, err
	}
	defer conn.Close()
	defer context.AfterFunc(l.ctx, func() { conn.Close() })()
	if r, err = exchange[receipt](conn, copyStall, &question{Offer: &o}); err == nil && r.Error == "" {
		r, err = l.stream(p, conn)
	}
	if r.Damaged {
		// This finds a damaged body, and leaves behind any other damage.
		_ = cmp.Or(l.journal.Checkpoint(), l.journal.Verify(l.ctx))
	}
	if r.Error != "" {
		err = errors.New(r.Error)
	}
	if err == nil {
		p.trouble.Store(nil)
	} else if last := p.trouble.Swap(new(err.Error())); (last == nil || *last != err.Error()) && l.ctx.Err() == nil {
		l.node.logger.Warn("cannot copy the journal to an instance, and will keep trying", "instance", p.name, "error", err)
	}
	return r, err
}

func (l *life) stream(p *peer, conn net.Conn) (receipt, error) {
	p.wants.Store(l.journal.Progress().Applied.Index)
	snapshot, err := l.journal.Snapshot()
	if err != nil {
		return receipt{}, err
	}
	l.node.logger.Info("copying the journal to an instance", "instance", p.name, "bytes", snapshot.Size())
	err = backup.WriteUncompressed(paced{conn}, snapshot.Files)
	snapshot.Close()
	if err != nil {
		if r, _ := exchange[receipt, question](conn, time.Second, nil); r.Error != "" {
			return r, nil
		}
		return receipt{}, err
	}
	return exchange[receipt, question](conn, checkTime, nil)
}

// receiveCopy runs between two lives, so that Raft promises nothing that the swap could take back.
func (n *Node) receiveCopy(conn net.Conn, o offer) receipt {
	l := n.life.Load()
	if err := n.consider(l, o); err != nil {
		return receipt{Error: err.Error()}
	}
	n.receiving.Store(true)
	defer n.receiving.Store(false)
	n.logger.Info("receiving a copy of the journal")
	var r receipt
	err := n.endLife()
	if err == nil && o.Lacking > 0 {
		err = n.discardJournal(l, o.Lacking)
	} else if err == nil && o.Renew {
		err = n.files.forgetVoter()
	}
	if err == nil {
		r.Last, err = n.takeCopy(conn, l, o)
	}
	if err != nil {
		n.logger.Warn("the copy is not used", "error", err)
		r = receipt{Error: err.Error(), Damaged: isDamage(err)}
	}
	if err := n.step(); err != nil {
		if !vfs.IsFull(err) {
			n.Fail(err)
		}
		return receipt{Error: err.Error()}
	}
	return r
}

func (n *Node) consider(l *life, o offer) error {
	switch own := n.report(); {
	case own.Group == "" && own.QMID != "" && own.QMID != o.QMID:
		return fmt.Errorf("it has the data of another queue manager, %s: stop it, and move %s aside", own.QMID, n.QMgr.Dir)
	case own.Group == "" && own.QMID != "" && exists(n.files.aloneMark()):
		return fmt.Errorf("it has run alone since it left the group: stop it and move %s aside or, if its data counts, do that to the others and run init", n.QMgr.Dir)
	case own.Voter != o.Voter || own.Group != "" && own.Group != o.Group:
		return errors.New("it is not the voter that the copy is for")
	case l.voter != nil && l.voter.number(termKey) > o.Term:
		return errors.New("it knows of a later leader")
	}
	return nil
}

// takeCopy stages and checks a copy, which the next life swaps in. Only one that is at least as up to date replaces a voter's log.
func (n *Node) takeCopy(conn net.Conn, old *life, o offer) (journal.Mark, error) {
	draft := n.files.draft()
	defer os.RemoveAll(draft)
	if err := cmp.Or(os.RemoveAll(draft), tell(paced{conn}, receipt{})); err != nil {
		return journal.Mark{}, err
	}
	if err := journal.Unpack(io.Reader(paced{conn}), qmgr.JournalDir(draft)); err != nil {
		return journal.Mark{}, err
	}
	last, err := n.examine(draft)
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
	if err := v.saveIn(qmgr.JournalDir(draft), max(o.Term, last.Term)); err != nil {
		return last, err
	}
	// What another voter, or none, has written may be all that is left of something.
	keepOld := v != old.voter && o.Lacking == 0 && (old.journal == nil || old.journal.Progress().Last.Index > 0)
	if err := cmp.Or(n.files.stage(keepOld), n.files.forgetRunningAlone()); err != nil {
		return last, err
	}
	n.damage.Store(nil)
	n.logger.Info("the copy is sound, and takes the journal's place", "voter", v.ID, "index", last.Index)
	return last, nil
}

// examine reads every byte that the copy's state rests on, so that damage never spreads.
func (n *Node) examine(dataDir string) (journal.Mark, error) {
	storage, err := qmgr.OpenStorage(qmgr.Config{Name: n.QMgr.Name, Dir: dataDir, History: -1, Journal: journal.Options{Replicator: new(life)}})
	if err != nil {
		return journal.Mark{}, err
	}
	j := storage.Journal()
	return j.Progress().Last, cmp.Or(j.Verify(n.working), j.Close())
}
