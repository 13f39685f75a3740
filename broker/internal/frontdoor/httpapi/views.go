package httpapi

import (
	"errors"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/listing"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// view is a kind's objects, as one request sees them. A kind embeds defined, and replaces the methods in which it differs.
type view interface {
	all() []object.Definition
	find(name string) (object.Definition, error)
	// describe leaves the dates, the attributes and the tag to objectHandlers.
	describe(object.Definition) listing.Row
	// prepare finishes the update that a PUT makes, or refuses it. It returns errUnchanged if the object is only to be shown.
	prepare(document, *admin.Update) error
	// whyNotDeleted may improve the error of a DELETE.
	whyNotDeleted(name string, err error) error
}

var errUnchanged = errors.New("the request changes nothing")

// defined is the view of objects that are nothing but their definitions.
type defined struct {
	*Config
	x    *web.Exchange
	kind kind
}

func viewDefined(d defined) (view, error) { return d, nil }

func (d defined) all() []object.Definition { return d.QMgr.Catalog.Definitions(d.kind.typ.Namespace()) }

func (d defined) find(name string) (object.Definition, error) {
	return rest.Definition(d.QMgr, d.kind.typ.Namespace(), name)
}

func (defined) describe(def object.Definition) listing.Row {
	return rowOf(def, &client.Object{Name: def.Name()})
}

func (defined) prepare(document, *admin.Update) error { return nil }

func (defined) whyNotDeleted(_ string, err error) error { return err }

func rowOf(def object.Definition, described any) listing.Row {
	return listing.Row{Name: def.Name(), Value: described, Definition: def}
}

// withAutomatic adds the objects that the queue manager runs without a definition. They can be read, and not changed.
type withAutomatic struct {
	defined
	automatic map[string]object.Definition
	whatItIs  string // It ends the refusal of a change.
}

// add ignores an object whose name is defined.
func (v withAutomatic) add(def object.Definition) {
	if v.QMgr.Catalog.Find(def.Type().Namespace(), def.Name()) == nil {
		v.automatic[def.Name()] = def
	}
}

func (v withAutomatic) isAutomatic(name string) bool { return v.automatic[name].Type() != "" }

func (v withAutomatic) all() []object.Definition {
	defs := slices.DeleteFunc(v.defined.all(), func(def object.Definition) bool { return v.isAutomatic(def.Name()) })
	return slices.AppendSeq(defs, maps.Values(v.automatic))
}

func (v withAutomatic) find(name string) (object.Definition, error) {
	if v.isAutomatic(name) {
		return v.automatic[name], nil
	}
	return v.defined.find(name)
}

// prepare takes back what a GET has returned, if nothing in it differs.
func (v withAutomatic) prepare(doc document, u *admin.Update) error {
	if !v.isAutomatic(u.Name) {
		return nil
	}
	settings, def := map[string][]string{}, v.automatic[u.Name]
	for name, texts := range u.Attributes {
		settings[name] = texts
	}
	changes, err := def.Changes(settings, def.FromTemplate(v.QMgr.Catalog))
	if doc.flag("automatic") && err == nil && len(changes) == 0 && v.x.Principal().Has(v.kind.toDisplay(u.Name)) {
		return errUnchanged
	}
	return v.refuseChange(u.Name)
}

func (v withAutomatic) whyNotDeleted(name string, err error) error {
	if v.isAutomatic(name) && errors.Is(err, reason.UnknownObjectName) {
		return v.refuseChange(name)
	}
	return err
}

func (v withAutomatic) refuseChange(name string) error {
	if err := v.x.Principal().Check(v.kind.toDisplay(name)); err != nil {
		return err
	}
	return reason.Errorf(reason.ObjectTypeError, "%s has no definition here to change or delete: it is %s", name, v.whatItIs)
}

// runningView has listeners or services, with the status of those that run. The node's own ports are automatic listeners.
type runningView struct {
	withAutomatic
	running map[string]*client.RunStatus
}

func viewRunning(statusType string) func(defined) (view, error) {
	return func(d defined) (view, error) {
		v := runningView{
			withAutomatic{d, map[string]object.Definition{}, "one of the node's own ports, which the configuration file sets"},
			map[string]*client.RunStatus{},
		}
		rows, err := d.display(d.x, statusType, "", nil)
		for _, row := range rows {
			name, _ := row.Value(d.kind.command)
			v.running[name.String()] = new(fromRow[client.RunStatus](row))
			if d.kind.typ == object.Listener {
				v.add(definitionIn(row, object.New(object.Listener, name.String())))
			}
		}
		return v, err
	}
}

// definitionIn gives a form the attributes that a row shows.
func definitionIn(row mqsc.Row, def object.Definition) object.Definition {
	for _, f := range row.Fields {
		def, _ = def.Set(f.Keyword, f.Value.Items()...) // A field of the status is no attribute, and changes nothing.
	}
	return def
}

func (v runningView) describe(def object.Definition) listing.Row {
	return rowOf(def, &client.Object{Name: def.Name(), Automatic: v.isAutomatic(def.Name()), Status: v.running[def.Name()]})
}

// qmgrView has the queue manager itself.
type qmgrView struct{ defined }

func viewQMgr(d defined) (view, error) { return qmgrView{d}, nil }

func (v qmgrView) describe(def object.Definition) listing.Row {
	described := &client.QMgr{Name: def.Name(), QMID: v.QMgr.QMID()}
	if v.x.Principal().Has(v.kind.toDisplay("")) {
		var both mqsc.Row
		for _, objectType := range []string{"QMSTATUS", "QMGR"} {
			if rows, _ := v.display(v.x, objectType, "", nil); rows != nil {
				both.Fields = append(both.Fields, rows[0].Fields...)
			}
		}
		described.Status = new(fromRow[client.QMgrStatus](both))
	}
	return rowOf(def, described)
}
