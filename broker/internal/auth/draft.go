package auth

import (
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// Draft returns a copy of the records, under another policy, on which changes can be tried. It stores and audits nothing,
// and cannot log anybody in.
func (a *Authority) Draft(given Policy) *Authority {
	a.mu.RLock()
	defer a.mu.RUnlock()
	draft := &Authority{
		isDraft: true, qm: a.qm, logger: hclog.NewNullLogger(), recordTable: a.recordTable, ruleTable: a.ruleTable,
		records: make(map[recordKey][]Record, len(a.records)), recordCount: a.recordCount, rules: a.rules,
	}
	for key, held := range a.records {
		draft.records[key] = slices.Clone(held)
	}
	draft.policy.Store(&policy{Policy: given})
	return draft
}

// commit stores a change to the records, and then has show make it visible.
func (a *Authority) commit(unit *qmgr.Unit, show ...func()) error {
	for _, step := range show {
		if a.isDraft {
			step()
		} else {
			unit.AfterCommit(step)
		}
	}
	if a.isDraft {
		return nil
	}
	return unit.Commit()
}

// CheckConnAuth is the check that a queue manager with this policy and those definitions makes of a change.
func (p Policy) CheckConnAuth(defs Definitions, before, after object.Definition) error {
	for _, block := range p.Providers {
		if directory, ok := block.Provider.(directoryProvider); ok && directory.AllowsAuthInfo() {
			return checkConnAuth(directory, defs, before, after)
		}
	}
	return checkConnAuth(nil, defs, before, after)
}

// Definitions is a queue manager's catalog, or a draft of it.
type Definitions interface {
	object.Catalog
	QMgrDefinition() object.Definition
}

// EndsLoginsOf reports whether a reload from was to u ends the user's logins.
func (u User) EndsLoginsOf(was User) bool { return !u.keepsSecretsOf(&was) }

// Equal reports whether two blocks say the same.
func (b ProviderBlock) Equal(other ProviderBlock) bool {
	b.Provider, other.Provider = nil, nil
	return reflect.DeepEqual(b, other)
}

// String summarises a grant.
func (g Grant) String() string {
	var parts []string
	for _, list := range []struct {
		name  string
		items []string
	}{{"users", g.Users}, {"groups", g.Groups}, {"queues", g.Queues}, {"queue_managers", g.QMgrs}, {"topics", g.Topics}, {"allow", g.Rights.Words()}} {
		if len(list.items) > 0 {
			parts = append(parts, list.name+"=["+strings.Join(list.items, " ")+"]")
		}
	}
	return strings.Join(parts, " ")
}
