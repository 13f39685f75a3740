package federation

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// State is the state of the link to a parent or child, as DISPLAY PUBSUB spells it.
type State string

const (
	Starting State = "STARTING"
	Active   State = "ACTIVE"
	Refused  State = "REFUSED"
	Failing  State = "ERROR" // Nothing can be sent to the partner. This state is never stored.
)

// hierarchyPlace is this queue manager's place in a hierarchy. Its slices are replaced, never changed.
type hierarchyPlace struct {
	Parent    string   `json:"parent,omitempty"`
	State     State    `json:"state,omitempty"`     // Of the link to the parent.
	Why       string   `json:"why,omitempty"`       // The reason for a refusal.
	Ancestors []string `json:"ancestors,omitempty"` // From the root to the parent, while that link is active.
	Children  []string `json:"children,omitempty"`
}

func (p *hierarchyPlace) path(self string) []string { return append(slices.Clone(p.Ancestors), self) }

// root names the hierarchy. It is empty for a queue manager that is in none.
func (p *hierarchyPlace) root(self string) string {
	if len(p.Ancestors)+len(p.Children) == 0 {
		return ""
	}
	return p.path(self)[0]
}

// neighbours returns the active links, once each.
func (p *hierarchyPlace) neighbours() (links []partnerID) {
	if p.State == Active {
		links = append(links, partnerID{QMgr: p.Parent})
	}
	for _, child := range p.Children {
		if child != p.Parent || p.State != Active {
			links = append(links, partnerID{QMgr: child})
		}
	}
	return links
}

func (p *hierarchyPlace) isRelated(name string) bool {
	return name == p.Parent && p.State != Refused || slices.Contains(p.Children, name)
}

// apply is the whole protocol of the hierarchy. It changes the place for one notice, and adds what must be sent.
func (p *hierarchyPlace) apply(self, from string, n notice, due *tasks) {
	fromParent, path := from == p.Parent, p.path(self)
	switch {
	case n.Kind == noticeJoin && slices.Contains(path, from):
		p.Children = without(p.Children, from)
		due.replies[from] = notice{Kind: noticeRefuse, Why: describeCycle(path, from)}
	case n.Kind == noticeJoin:
		p.Children = append(without(p.Children, from), from)
		slices.Sort(p.Children)
		due.resync[partnerID{QMgr: from}] = true
	case n.Kind == noticeLeave || n.Kind == noticeUnrelated && !fromParent:
		p.Children = without(p.Children, from)
	case !fromParent && n.Kind != noticeRefuse: // A former parent still counts this queue manager as its child.
		due.replies[from] = notice{Kind: noticeLeave}
	case !fromParent:
	case n.Kind == noticeRefuse:
		p.State, p.Why, p.Ancestors = Refused, n.Why, nil
	case n.Kind == noticeUnrelated && p.State == Active: // The parent has lost the link, so it is asked again.
		p.State = Starting
		due.resync[partnerID{QMgr: from}] = true
	case n.Kind == noticeUnrelated || n.Kind == noticePath && p.State != Active:
	case slices.Contains(n.Path, self): // Two links that were made at once have closed a cycle.
		p.State, p.Why, p.Ancestors = Refused, describeCycle(n.Path, self), nil
		due.replies[from] = notice{Kind: noticeLeave}
	default:
		p.State, p.Why, p.Ancestors = Active, "", n.Path
		if n.Kind == noticeWelcome {
			due.resync[partnerID{QMgr: from}] = true
		}
	}
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
}

func describeCycle(path []string, name string) string {
	return fmt.Sprintf("it would form a cycle, %s > %s: ALTER QMGR PARENT on one of them", strings.Join(path[slices.Index(path, name):], " > "), name)
}

type Hierarchy struct {
	qm      *qmgr.Manager
	logger  hclog.Logger
	table   table.Table[hierarchyPlace]
	proxies *ProxyTable
	tasks   *taskList

	changing sync.Mutex // It orders changes to the place, and is held across their commits.
	place    atomic.Pointer[hierarchyPlace]
}

func openHierarchy(qm *qmgr.Manager, logger hclog.Logger, proxies *ProxyTable, tasks *taskList) (*Hierarchy, error) {
	h := &Hierarchy{qm: qm, logger: logger, table: table.Open[hierarchyPlace](qm.Tables(), table.Hierarchy), proxies: proxies, tasks: tasks}
	stored, _, err := h.table.Get("")
	h.place.Store(&stored)
	qm.Catalog.Guard(func(_, after object.Definition) error {
		if object.Parent.Of(after) == qm.Name() {
			return reason.Errorf(reason.AttributeValueError, "%s cannot be its own PARENT", qm.Name())
		}
		return nil
	})
	return h, err
}

// change edits the place, removes the proxy subscriptions of the links that it has lost, and commits the unit.
func (h *Hierarchy) change(unit *qmgr.Unit, edit func(*hierarchyPlace, *tasks)) error {
	h.changing.Lock()
	defer h.changing.Unlock()
	before := h.place.Load()
	after, due := *before, newTasks()
	edit(&after, &due)
	for _, name := range append([]string{before.Parent}, before.Children...) {
		if name != "" && !after.isRelated(name) {
			h.proxies.removeAll(unit, partnerID{QMgr: name})
		}
	}
	h.table.Set(unit.Entry(), "", after)
	if err := unit.Commit(); err != nil {
		return err
	}
	h.tasks.add(func(t *tasks) {
		h.place.Store(&after)
		for l := range due.resync {
			t.resync[l] = true
			delete(t.replies, l.QMgr)
		}
		maps.Copy(t.replies, due.replies)
	})
	switch {
	case before.Parent == after.Parent && before.State == after.State:
	case after.State == Refused:
		h.logger.Warn("the link to the parent is refused", "parent", after.Parent, "because", after.Why)
	case after.State == Active:
		h.logger.Info("joined a hierarchy", "path", strings.Join(after.path(h.qm.Name()), " > "))
	}
	if !slices.Equal(before.Children, after.Children) {
		h.logger.Info("the children have changed", "children", strings.Join(after.Children, " "))
	}
	return nil
}

// followParent acts on ALTER QMGR PARENT. With retryRefused, it also starts a refused link again.
func (h *Hierarchy) followParent(retryRefused bool) error {
	parent, now := object.Parent.Of(h.qm.Catalog.QMgrDefinition()), h.place.Load()
	if now.Parent == parent && (!retryRefused || now.State != Refused) {
		return nil
	}
	return h.change(h.qm.BeginUnlimited(), func(p *hierarchyPlace, due *tasks) {
		if p.Parent != "" && p.Parent != parent {
			due.replies[p.Parent] = notice{Kind: noticeLeave}
		}
		*p = hierarchyPlace{Parent: parent, Children: p.Children}
		if parent != "" {
			p.State = Starting
			due.resync[partnerID{QMgr: parent}] = true
		}
	})
}

// ResetLink carries out RESET QMGR TYPE(PUBSUB): it ends a link without waiting for the other side.
func (h *Hierarchy) ResetLink(name string, isParent bool) error {
	now := h.place.Load()
	if isParent && now.Parent != name || !isParent && !slices.Contains(now.Children, name) {
		return reason.Errorf(reason.UnknownObjectName, "%s has no such relation named %s: see DISPLAY PUBSUB TYPE(ALL)", h.qm.Name(), object.Quote(name))
	}
	if isParent {
		return h.qm.Catalog.Alter(object.QMgrs, h.qm.Name(), func(def object.Definition) object.Definition { return object.Parent.With(def, "") })
	}
	return h.change(h.qm.BeginUnlimited(), func(p *hierarchyPlace, due *tasks) {
		p.Children = without(p.Children, name)
		due.replies[name] = notice{Kind: noticeRefuse, Why: "the parent has reset the link: run REFRESH QMGR TYPE(PROXYSUB) to ask again"}
	})
}

type Relation struct {
	QMgr     string
	IsParent bool
	State    State
	Why      string
}

// Relations lists the parent, if there is one, and then the children.
func (h *Hierarchy) Relations() (all []Relation) {
	parent, now := object.Parent.Of(h.qm.Catalog.QMgrDefinition()), h.place.Load()
	if parent != "" && parent != now.Parent {
		all = append(all, Relation{parent, true, Starting, ""})
	} else if parent != "" {
		all = append(all, Relation{parent, true, now.State, now.Why})
	}
	for _, child := range now.Children {
		all = append(all, Relation{QMgr: child, State: Active})
	}
	h.tasks.mu.RLock()
	defer h.tasks.mu.RUnlock()
	for i, r := range all {
		if why := h.tasks.sendErrors[partnerID{QMgr: r.QMgr}]; why != "" && r.State != Refused {
			all[i].State, all[i].Why = Failing, why
		} else if r.State == Starting {
			all[i].Why = "the parent has not answered: it needs running channels in both directions"
		}
	}
	return all
}
