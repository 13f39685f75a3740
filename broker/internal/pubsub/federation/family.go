package federation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// State is that of the link to a parent or child, as DISPLAY PUBSUB spells it.
type State string

// The states of a link.
const (
	Starting State = "STARTING"
	Active   State = "ACTIVE"
	Refused  State = "REFUSED"
	Failing  State = "ERROR" // Nothing can be sent to the partner. It is never stored.
)

// family is this queue manager's place in a hierarchy. Its slices are replaced, never changed.
type family struct {
	Parent    string   `json:"parent,omitempty"`
	State     State    `json:"state,omitempty"`
	Why       string   `json:"why,omitempty"`
	Ancestors []string `json:"ancestors,omitempty"` // From the root to the parent, while that link is active.
	Children  []string `json:"children,omitempty"`
}

func (f family) path(self string) []string { return append(slices.Clone(f.Ancestors), self) }

// root names the hierarchy. It is empty for a queue manager that is in none.
func (f family) root(self string) string {
	if len(f.Ancestors)+len(f.Children) == 0 {
		return ""
	}
	return f.path(self)[0]
}

func (f family) neighbours() (links []link) {
	if f.State == Active {
		links = append(links, link{QMgr: f.Parent})
	}
	for _, child := range f.Children {
		if child != f.Parent || f.State != Active {
			links = append(links, link{QMgr: child})
		}
	}
	return links
}

func (f family) knows(name string) bool {
	return name == f.Parent && f.State != Refused || slices.Contains(f.Children, name)
}

func (m *Mesh) currentFamily() family {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.family
}

// relate changes the family, forgets those that it no longer has, and commits the unit.
func (m *Mesh) relate(unit *qmgr.Unit, change func(*family, *chores)) error {
	m.relating.Lock()
	defer m.relating.Unlock()
	before := m.currentFamily()
	after, due := before, chores{resync: make(map[link]bool), owed: make(map[string]notice)}
	change(&after, &due)
	for _, name := range append([]string{before.Parent}, before.Children...) {
		if name != "" && !after.knows(name) {
			m.forget(unit, link{QMgr: name})
		}
	}
	m.families.Set(unit.Entry(), "", after)
	if err := unit.Commit(); err != nil {
		return err
	}
	m.note(func(c *chores) {
		m.family = after
		for l := range due.resync {
			c.resync[l] = true
			delete(c.owed, l.QMgr)
		}
		for name, n := range due.owed {
			c.owed[name] = n
		}
	})
	m.logChanges(before, after)
	return nil
}

func (m *Mesh) logChanges(before, after family) {
	switch {
	case before.Parent == after.Parent && before.State == after.State:
	case after.State == Refused:
		m.Logger.Warn("the link to the parent is refused", "parent", after.Parent, "because", after.Why)
	case after.State == Active:
		m.Logger.Info("joined a hierarchy", "path", strings.Join(after.path(m.self), " > "))
	}
	if !slices.Equal(before.Children, after.Children) {
		m.Logger.Info("the children have changed", "children", strings.Join(after.Children, " "))
	}
}

// followParent acts on ALTER QMGR PARENT. With again, a refused link starts afresh.
func (m *Mesh) followParent(again bool) error {
	parent, now := object.Parent.Of(m.QMgr.QMgrDefinition()), m.currentFamily()
	if now.Parent == parent && (!again || now.State != Refused) {
		return nil
	}
	return m.relate(m.QMgr.BeginUnlimited(), func(f *family, due *chores) {
		if f.Parent != "" && f.Parent != parent {
			due.owed[f.Parent] = notice{Kind: leave}
		}
		f.Parent, f.State, f.Why, f.Ancestors = parent, "", "", nil
		if parent != "" {
			f.State, due.resync[link{QMgr: parent}] = Starting, true
		}
	})
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
}

func cycle(path []string, name string) string {
	return fmt.Sprintf("it would form a cycle, %s > %s: ALTER QMGR PARENT on one of them", strings.Join(path[slices.Index(path, name):], " > "), name)
}

// hear is the hierarchy's whole protocol.
func (f *family) hear(self, from string, n notice, due *chores) {
	fromParent, path := from == f.Parent, f.path(self)
	switch {
	case n.Kind == join && slices.Contains(path, from):
		f.Children, due.owed[from] = without(f.Children, from), notice{Kind: refuse, Why: cycle(path, from)}
	case n.Kind == join:
		f.Children = append(without(f.Children, from), from)
		slices.Sort(f.Children)
		due.resync[link{QMgr: from}] = true
	case n.Kind == leave || n.Kind == stranger && !fromParent:
		f.Children = without(f.Children, from)
	case !fromParent && n.Kind != refuse:
		due.owed[from] = notice{Kind: leave}
	case !fromParent:
	case n.Kind == refuse:
		f.State, f.Why, f.Ancestors = Refused, n.Why, nil
	case n.Kind == stranger && f.State == Active:
		f.State, due.resync[link{QMgr: from}] = Starting, true
	case n.Kind == stranger || n.Kind == newPath && f.State != Active:
	case slices.Contains(n.Path, self): // Two links that were made at once have closed a cycle.
		f.State, f.Why, f.Ancestors, due.owed[from] = Refused, cycle(n.Path, self), nil, notice{Kind: leave}
	default:
		f.State, f.Why, f.Ancestors = Active, "", n.Path
		if n.Kind == welcome {
			due.resync[link{QMgr: from}] = true
		}
	}
}

// Disown ends the link to a child, or to the parent, without waiting for the other side.
func (m *Mesh) Disown(name string, isParent bool) error {
	f := m.currentFamily()
	if isParent && f.Parent != name || !isParent && !slices.Contains(f.Children, name) {
		return reason.Errorf(reason.UnknownObjectName, "%s has no such relation named %s: see DISPLAY PUBSUB TYPE(ALL)", m.self, object.Quote(name))
	}
	if isParent {
		return m.QMgr.Amend(object.QMgrs, m.self, func(def object.Definition) object.Definition { return object.Parent.With(def, "") })
	}
	return m.relate(m.QMgr.BeginUnlimited(), func(f *family, due *chores) {
		f.Children = without(f.Children, name)
		due.owed[name] = notice{Kind: refuse, Why: "the parent has reset the link: run REFRESH QMGR TYPE(PROXYSUB) to ask again"}
	})
}
