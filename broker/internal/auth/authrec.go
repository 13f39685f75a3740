package auth

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

const (
	// selfProfile is the queue manager's profile, and classProfile holds the right to create any object of a kind.
	selfProfile, classProfile = "self", "@class"
	// everybody is the group that every user is in, under IBM MQ's name for it.
	everybody  = "nobody"
	maxRecords = 100_000
)

type Entity struct {
	Name  string `json:"name"`
	Group bool   `json:"group,omitempty"`
}

// String writes it as MQSC does.
func (e Entity) String() string {
	if e.Group {
		return "GROUP(" + mqsc.Quoted(e.Name) + ")"
	}
	return "PRINCIPAL(" + mqsc.Quoted(e.Name) + ")"
}

// Record is an AUTHREC.
type Record struct {
	Kind    Kind   `json:"kind"`
	Profile string `json:"profile"`
	Entity  Entity `json:"entity"`
	Rights  Rights `json:"rights"`
}

type recordKey struct {
	kind   Kind
	entity Entity
}

func (r Record) subject() string {
	return fmt.Sprintf("PROFILE(%s) OBJTYPE(%s) %s", mqsc.Quoted(r.Profile), r.Kind, r.Entity)
}

// String names the record, without its rights.
func (r Record) String() string { return "AUTHREC " + r.subject() }

// Command returns the command that adds the record's rights.
func (r Record) Command() string {
	return fmt.Sprintf("SET AUTHREC %s AUTHADD(%s)", r.subject(), strings.Join(r.Rights.Words(), ","))
}

// StoredProfile returns a profile as it is stored. The queue manager has only one, whatever a script calls it.
func (k Kind) StoredProfile(profile string) string {
	switch {
	case strings.EqualFold(profile, classProfile):
		return classProfile
	case k == QMgr:
		return selfProfile
	}
	return profile
}

func checkStoredProfile(profile string) error {
	if profile == classProfile {
		return nil
	}
	return CheckProfile(profile)
}

func (a *Authority) loadRecords() error {
	all, err := a.recordTable.All()
	a.records = make(map[recordKey][]Record)
	for _, r := range all {
		a.index(r.Record, true)
	}
	return err
}

// locate returns the records of r's kind and entity, and the place of r's profile among them.
func (a *Authority) locate(r Record) (held []Record, at int, found bool) {
	held = a.records[recordKey{r.Kind, r.Entity}]
	at, found = slices.BinarySearchFunc(held, r, func(x, y Record) int { return bySpecificity(x.Profile, y.Profile) })
	return held, at, found
}

// index puts a record in the in-memory index or, if it does not exist, takes it out.
func (a *Authority) index(r Record, exists bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	held, at, found := a.locate(r)
	if found {
		held = slices.Delete(held, at, at+1)
		a.recordCount--
	}
	if exists {
		held = slices.Insert(held, at, r)
		a.recordCount++
	}
	a.records[recordKey{r.Kind, r.Entity}] = held
	if len(held) == 0 {
		delete(a.records, recordKey{r.Kind, r.Entity})
	}
}

// SetRecords removes some rights from the entities' records for a profile, and then adds others.
func (a *Authority) SetRecords(kind Kind, profile string, entities []Entity, remove, add Rights) (Difference, error) {
	profile = kind.StoredProfile(profile)
	if err := checkStoredProfile(profile); err != nil {
		return Difference{}, err
	}
	return a.changeRecords(kind, profile, entities, func(r *Record, found bool) (bool, error) {
		if !found && a.recordCount >= maxRecords {
			return false, reason.Errorf(reason.ResourceProblem, "there are %d authority records, which is the limit: use groups and generic profiles", maxRecords)
		}
		r.Rights = (r.Rights&^remove | add) & kind.applicable()
		return true, nil
	})
}

func (a *Authority) DeleteRecords(kind Kind, profile string, entities []Entity) (Difference, error) {
	return a.changeRecords(kind, kind.StoredProfile(profile), entities, func(r *Record, found bool) (bool, error) {
		if !found {
			return false, reason.Errorf(reason.UnknownObjectName, "there is no record %s: see DISPLAY AUTHREC", r.subject())
		}
		return false, nil
	})
}

// changeRecords applies change to each entity's record, in one unit of work.
func (a *Authority) changeRecords(kind Kind, profile string, entities []Entity, change func(r *Record, found bool) (keep bool, err error)) (d Difference, _ error) {
	a.changing.Lock()
	defer a.changing.Unlock()
	unit := a.qm.BeginUnlimited()
	defer unit.Backout()
	var show []func()
	for _, entity := range entities {
		if err := CheckName(entity.Name); err != nil {
			return d, err
		}
		r := Record{Kind: kind, Profile: profile, Entity: entity}
		held, at, found := a.locate(r)
		if found {
			r = held[at]
			d.Was = append(d.Was, r.Command())
		}
		keep, err := change(&r, found)
		if err != nil {
			return d, err
		}
		show = append(show, func() { a.index(r, keep) })
		if keep {
			d.Set = append(d.Set, r.Command())
			a.recordTable.Set(unit.Entry(), r.subject(), a.datedRecord(r))
		} else {
			a.recordTable.Delete(unit.Entry(), r.subject())
		}
	}
	defer a.Changed()
	return d, a.commit(unit, show...)
}

// MaxNameLength bounds the names of users and groups, in bytes.
const MaxNameLength = 255

func CheckName(name string) error {
	if strings.TrimSpace(name) != name || name == "" || len(name) > MaxNameLength || strings.ContainsFunc(name, func(r rune) bool { return r < ' ' }) {
		return reason.Errorf(reason.AttributeValueError, "the name %s must have 1 to %d bytes, with no control character, and no blank at either end", object.Quote(name), MaxNameLength)
	}
	return nil
}

// Records lists all the authority records, by kind, profile and entity.
func (a *Authority) Records() (all []Record) {
	a.mu.RLock()
	for _, held := range a.records {
		all = append(all, held...)
	}
	a.mu.RUnlock()
	slices.SortFunc(all, func(x, y Record) int {
		return cmp.Or(cmp.Compare(x.Kind, y.Kind), cmp.Compare(x.Profile, y.Profile), cmp.Compare(x.Entity.String(), y.Entity.String()))
	})
	return all
}

func (r Record) Covers(name string) bool { return covers(r.Profile, name) }

// recordFor returns the one record that decides an entity's rights to a name: the most specific that matches.
func (a *Authority) recordFor(entity Entity, kind Kind, name string) Record {
	a.mu.RLock()
	defer a.mu.RUnlock()
	for _, r := range a.records[recordKey{kind, entity}] {
		if r.Covers(name) && (r.Profile == classProfile) == (name == classProfile) {
			return r
		}
	}
	return Record{}
}

// RightsOf returns an entity's effective rights to one object.
func (a *Authority) RightsOf(entity Entity, kind Kind, name string) Rights {
	name = kind.StoredProfile(name)
	if entity.Group {
		return a.recordFor(entity, kind, name).Rights
	}
	p := &Principal{authority: a, Name: entity.Name}
	if a.HasUser(entity.Name) {
		p.login = entity.Name
	}
	return p.rights(kind, name) & kind.applicable()
}
