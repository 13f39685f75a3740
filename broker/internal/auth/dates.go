package auth

import "time"

// The time of a record's last change is only stored, so that no comparison or dump of records sees it. It is zero if a release
// that kept no dates has stored the record.

type storedRecord struct {
	Record
	Altered time.Time `json:"altered,omitzero"`
}

type storedRule struct {
	Rule
	Altered time.Time `json:"altered,omitzero"`
}

// RecordAltered returns when an authority record was last changed.
func (a *Authority) RecordAltered(r Record) time.Time {
	stored, _, _ := a.recordTable.Get(r.subject()) // It was decoded at the start.
	return stored.Altered
}

// RuleAltered returns when a channel authentication record was last changed.
func (a *Authority) RuleAltered(r Rule) time.Time {
	stored, _, _ := a.ruleTable.Get(r.String()) // It was decoded at the start.
	return stored.Altered
}

// datedRecord returns a record as it is to be stored. It keeps its date if it does not change.
func (a *Authority) datedRecord(r Record) storedRecord {
	if old, exists, _ := a.recordTable.Get(r.subject()); exists && old.Record == r {
		return old
	}
	return storedRecord{r, time.Now().UTC()}
}

func (a *Authority) datedRule(r Rule) storedRule {
	if old, exists, _ := a.ruleTable.Get(r.String()); exists && old.Command() == r.Command() {
		return old
	}
	return storedRule{r, time.Now().UTC()}
}
