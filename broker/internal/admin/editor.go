package admin

import (
	"context"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// change is the one way in which a definition is made or altered. plan runs under the lock, and
// only reads. force allows what would disturb a queue's messages or readers.
func (s *Service) change(ctx context.Context, verb string, force bool, plan func() (Change, error)) (Change, error) {
	var c Change
	err := s.serialised(func() (err error) {
		if c, err = plan(); err != nil || c.Before.Equal(c.After) {
			return err
		}
		if err := s.permitReferences(auth.From(ctx), c); err != nil {
			return err
		}
		if err := s.checkUndisturbed(c); err != nil && !force {
			return err
		}
		if err = s.store(ctx, c.After); err == nil {
			s.logChange(ctx, verb, c)
		}
		return err
	})
	if err != nil {
		return Change{}, err
	}
	s.settle(ctx, c.Before, c.After)
	c.Warnings = append(c.Warnings, s.warnOfDestination(c.After)...)
	return c, nil
}

func (s *Service) store(ctx context.Context, def object.Definition) error {
	if def.Type() == object.Sub {
		return s.topics.Define(ctx, def)
	}
	return s.qmgr.Define(def)
}

func (s *Service) erase(ctx context.Context, def object.Definition, purge bool) error {
	if def.Type() == object.Sub && !def.IsTemplate() {
		return s.topics.Delete(ctx, def.Name())
	}
	return s.qmgr.Delete(def.Type().Namespace(), def.Name(), purge)
}

// remove is the one way in which an object is deleted. find runs under the lock.
func (s *Service) remove(ctx context.Context, purge bool, find func() (object.Definition, error)) error {
	var def object.Definition
	err := s.serialised(func() (err error) {
		if def, err = find(); err != nil {
			return err
		}
		if err := s.checkDelete(def); err != nil {
			return err
		}
		var details []any
		if status, _ := s.qmgr.QueueStatus(def.Name()); purge && def.Type() == object.QLocal {
			details = []any{"messages", status.Depth}
		}
		if err = s.erase(ctx, def, purge); err == nil {
			s.logCommand(ctx, "DELETE "+def.String(), details...)
		}
		return err
	})
	if err == nil {
		s.settle(ctx, def, object.Definition{})
	}
	return err
}

func (s *Service) checkDelete(def object.Definition) error {
	switch def.Type() {
	case object.QLocal:
		return s.checkOwner(def.Name())
	case object.Channel:
		return s.channels.CheckDelete(def.Name())
	case object.Listener:
		return s.listeners.CheckDelete(def.Name())
	case object.Service:
		return s.services.CheckDelete(def.Name())
	}
	return nil
}

func (s *Service) serialised(do func() error) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	return do()
}

// settle lets the next command, on any member, see a change that touches a cluster.
func (s *Service) settle(ctx context.Context, before, after object.Definition) {
	touches := before.Clustered() || after.Clustered() || before.Type() == object.Namelist || after.Type() == object.Namelist
	if after.Type() == object.QMgr {
		touches = !slices.Equal(before.Clusters(s.qmgr), after.Clusters(s.qmgr))
	}
	if touches {
		if before.Type() == object.Topic || after.Type() == object.Topic {
			_ = s.mesh.Advertise() // The mesh tries again by itself.
		}
		s.awaitOtherMembers(ctx)
	}
}

func (s *Service) awaitOtherMembers(ctx context.Context) {
	if !s.inSeries {
		s.clusters.Settle(ctx)
	}
}

func (s *Service) checkUndisturbed(c Change) error {
	if c.Before.Type() != object.QLocal {
		return nil
	}
	status, _ := s.qmgr.QueueStatus(c.Before.Name())
	switch {
	case object.Usage.Of(c.Before) != object.Usage.Of(c.After) && status.Depth+status.Inputs+status.Outputs > 0:
		return reason.Errorf(reason.ObjectInUse, "the USAGE of %s would change while it is open or holds messages: empty and close it, or use ALTER with FORCE", c.Before)
	case object.Share.Of(c.Before) && !object.Share.Of(c.After) && status.Inputs > 1:
		return reason.Errorf(reason.ObjectInUse, "%s would become NOSHARE while it has %d readers: close them, or use ALTER with FORCE", c.Before, status.Inputs)
	}
	return nil
}

// existing returns the object that has form's name in its namespace, whatever its type.
func (s *Service) existing(form object.Definition) (object.Definition, bool) {
	return s.qmgr.Definition(form.Type().Namespace(), form.Name())
}

// fromTemplate returns what a new object starts as. If its SYSTEM default object is gone, that is the built-in form.
func (s *Service) fromTemplate(form object.Definition) object.Definition {
	if template, ok := s.existing(form.Renamed(form.Template())); ok && template.Form() == form.Form() {
		return template.Renamed(form.Name())
	}
	return form
}

func (s *Service) find(ns object.Namespace, name string) (object.Definition, error) {
	if def, ok := s.qmgr.Definition(ns, name); ok {
		return def, nil
	}
	return object.Definition{}, s.notFound(ns, name)
}

func (s *Service) notFound(ns object.Namespace, name string) error {
	var names []string
	hint := ""
	for _, def := range s.qmgr.Definitions(ns) {
		names = append(names, def.Name())
		if strings.EqualFold(def.Name(), name) {
			hint = "; there is '" + def.Name() + "', and MQSC keeps lower case only inside quotes"
		}
	}
	if hint == "" {
		hint = object.Hint(name, names)
	}
	return reason.Errorf(reason.UnknownObjectName, "there is no %s %s%s", ns, object.Quote(name), hint)
}

func sameForm(existing, wanted object.Definition) error {
	if existing.Form() == wanted.Form() {
		return nil
	}
	return reason.Errorf(reason.DefinitionWrongType, "the %s %s is a %s, not a %s; only deleting and defining it can change that",
		existing.Type().Namespace(), existing.Name(), existing.Form(), wanted.Form())
}
