package pubsub

import (
	"context"
	"errors"
	"maps"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Draft tries changes to topics and subscriptions: it refuses what the engine would refuse, and changes nothing in it.
// One goroutine uses it.
type Draft struct {
	live    *SubscriptionManager
	tree    *TopicTree
	changed map[string]*Subscription // Nil stands for a deleted subscription.
}

// Draft takes the definitions as the changes leave them.
func (e *Engine) Draft(defs auth.Definitions) *Draft {
	e.Tree.mu.Lock()
	defer e.Tree.mu.Unlock()
	tree := &TopicTree{qm: e.Tree.qm, defs: defs, local: maps.Clone(e.Tree.local), clustered: e.Tree.clustered, streams: e.Tree.streams}
	return &Draft{live: e.Subscriptions, tree: tree, changed: make(map[string]*Subscription)}
}

// CheckDefinition is the guard of topic objects.
func (d *Draft) CheckDefinition(before, after object.Definition) error {
	return d.tree.checkDefinition(before, after)
}

// Follow must be told of each change to a definition.
func (d *Draft) Follow(before, after object.Definition) { d.tree.update(before, after) }

func (d *Draft) find(name string) *Subscription {
	if s, changed := d.changed[name]; changed {
		return s
	}
	return d.live.index.ByName(name)
}

// Define tries SubscriptionManager.Define.
func (d *Draft) Define(ctx context.Context, def object.Definition) error {
	old := d.find(def.Name())
	options, err := d.tree.optionsFor(old, def)
	if err != nil {
		return err
	}
	s, err := d.live.durableInPlaceOf(ctx, old, def, options)
	if err != nil {
		return err
	}
	if old == nil || old.Pattern != s.Pattern {
		err = errors.Join(d.tree.checkSubscribable(s), d.tree.checkEnabled())
	}
	if err == nil && old == nil && s.Managed() {
		_, err = d.tree.modelQueue(s)
	}
	if err == nil {
		d.changed[def.Name()] = s
	}
	return err
}

// Delete tries SubscriptionManager.Delete.
func (d *Draft) Delete(ctx context.Context, name string) error {
	s := d.find(name)
	if s == nil {
		return reason.NoSubscription
	}
	err := d.live.checkDelete(ctx, s)
	if err == nil {
		d.changed[name] = nil
	}
	return err
}
