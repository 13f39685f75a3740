package raftfsm

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"math"
	"strings"
	"time"
)

// Group identifies a Raft group. The zero value is no group, and loses to all.
type Group struct {
	Epoch uint64 `json:"epoch"`
	ID    string `json:"id"`
}

// NewGroup makes a group's identity. The id is a prefix that falls with time, and then a random part. So within an
// epoch the older group wins, and a newcomer that started alone yields to the established group.
func NewGroup(epoch uint64) Group {
	return Group{Epoch: epoch, ID: fmt.Sprintf("%012x%s", math.MaxInt64>>16-time.Now().UnixMilli(), rand.Text()[:10])}
}

func (g Group) Outranks(other Group) bool {
	return cmp.Or(cmp.Compare(g.Epoch, other.Epoch), cmp.Compare(g.ID, other.ID)) > 0
}

func (g Group) String() string { return fmt.Sprintf("%d-%s", g.Epoch, g.ID) }

// VoterID identifies one set of Raft stores: "QMID/RANDOM", or "QMID/INSTANCE.RANDOM" for an instance of a replicated
// queue manager. The id of erased stores is never used again.
type VoterID string

func newVoterID(qmid, instance string) VoterID {
	return VoterID(qmid + "/" + strings.TrimPrefix(instance+"."+rand.Text()[:10], "."))
}

// Instance returns the instance that keeps the stores, or "".
func (v VoterID) Instance() string {
	return v.Suffix()[:max(0, strings.LastIndexByte(v.Suffix(), '.'))]
}

// QMID returns the queue manager that keeps the stores.
func (v VoterID) QMID() string { return string(v[:max(0, strings.LastIndexByte(string(v), '/'))]) }

func (v VoterID) Suffix() string { return string(v[strings.LastIndexByte(string(v), '/')+1:]) }
