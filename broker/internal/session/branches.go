package session

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/internal/mq/txn"
)

// ownedBranch is an XA branch as the work of the connection that started it.
type ownedBranch struct {
	xa.Branch
	xid   txn.XID
	began time.Time
}

// StartBranch is the resource's Start. A new branch becomes the work of the request's connection.
func (s *Session) StartBranch(xid txn.XID, flag txn.XAFlag, timeout time.Duration) (txn.BranchStatus, error) {
	resource, err := s.XA()
	if err == nil && flag == "" {
		err = s.join("", HandleStatus{})
	}
	if err != nil {
		return txn.BranchStatus{}, err
	}
	status, err := resource.Start(s.ctx, xid, flag, timeout)
	branch, found := resource.Find(s.ctx, xid)
	if err != nil || flag != "" || !found {
		return status, err
	}
	c, owned := s.request.connection, &ownedBranch{branch, xid, status.Since}
	if err := c.own(owned); err != nil {
		branch.RollBackOpen()
		return txn.BranchStatus{}, err
	}
	branch.AfterRelease(func() { c.release(owned) })
	return status, nil
}

func (b *ownedBranch) stop() { b.RollBackOpen() }

func (b *ownedBranch) describe(status *ConnectionStatus) {
	unit := UnitStatus{State: UnitActive, XID: &b.xid, Since: b.began}
	if b.Status().State == txn.BranchPrepared {
		unit.State = UnitPrepared
	}
	status.noteUnit(unit)
	status.addUncommitted(b.Uncommitted())
}

// ownerlessBranches describes the prepared branches that have outlasted their connections. Each has an id that its XID decides.
func (m *Manager) ownerlessBranches() (statuses []ConnectionStatus) {
	if m.config.Resource == nil {
		return nil
	}
	for _, branch := range m.config.Resource.Prepared() {
		stored := branch.Status()
		if m.requests.ownerOf(stored.XID) != nil {
			continue
		}
		digest := sha256.Sum256([]byte(stored.XID.String()))
		status := ConnectionStatus{
			Client: Client{User: stored.User}, ID: fmt.Sprintf("%X", digest[:8]), Since: stored.Since, Description: "Prepared XA branch",
			HowToStop: "only its transaction manager, or an operator with `ferry tx`, can decide the prepared branch " + stored.XID.String(),
		}
		(&ownedBranch{branch, stored.XID, stored.Since}).describe(&status)
		statuses = append(statuses, status)
	}
	return statuses
}
