package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/cluster/shared"
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// keptObject is an object that has left the file and could not be deleted.
type keptObject struct {
	definition object.Definition
	cause      string
}

// The reasons for which only Force deletes something. They complete "because ...".
var (
	errNotCreated = errors.New("the file did not create it: delete it, or reload with --force")
	errAltered    = errors.New("it differs from what the file made: delete it, or reload with --force")
)

// The reasons for which a start leaves a deletion to a reload. At a start nothing is open and no channel has delivered, so an
// object that is in daily use looks idle.
var (
	errAwaitsReload = errors.New("an earlier attempt failed, and a start cannot tell whether it is still in use: run ferry reload")
	errOnTheirWay   = errors.New("other members may have messages for it: run ferry reload once they have arrived")
)

// removeObjects deletes the objects that have left the file. One that is kept keeps its record, and each reload tries it again.
func (r *Reconciler) removeObjects(ctx context.Context) error {
	wanted := make(map[string]bool)
	for _, o := range r.objects {
		wanted[config.Key(o.Definition)] = true
	}
	gone := slices.DeleteFunc(r.objectRecords.keys(), func(key string) bool { return wanted[key] })
	// What fills or reads a queue goes before the queue.
	rank := func(key string) int {
		return -slices.Index([]object.Type{object.Channel, object.Sub}, r.objectRecords.records[key].Definition.Type())
	}
	slices.SortStableFunc(gone, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	for _, key := range gone {
		stays, err := r.removeObject(ctx, key, r.objectRecords.records[key])
		switch last := r.objectRecords.records[key]; {
		case err != nil:
		case !stays:
			err = r.objectRecords.erase(key)
		case !last.Kept:
			last.Kept = true
			err = r.objectRecords.save(key, last)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// removeObject reports whether the record stays.
func (r *Reconciler) removeObject(ctx context.Context, key string, last objectRecord) (stays bool, err error) {
	if r.reportMemberships(last.Definition) {
		return true, nil
	}
	current, exists := r.current(last.Definition)
	script, scripted := r.scripted[key]
	switch {
	case !exists || current.TypeLabel() != last.Definition.TypeLabel() || r.isShared(current):
		return false, nil
	case scripted && !script.definesAfresh:
		if !script.deletes && !isBuiltIn(current) {
			step := objectStep(client.ActionForget, current, script.at)
			step.Note = "its block has left the file, and it stays because a script names it"
			r.Steps = append(r.Steps, step)
		}
		return false, nil
	case isBuiltIn(current):
		cause, err := r.alter(ctx, config.Place{}, current, r.changes(config.Object{Definition: current}, last, current))
		return cause != "", err
	case hasLeftCluster(last.Definition, current):
		return false, r.removeFormerReceiver(ctx, last, current)
	}
	step := objectStep(client.ActionDelete, current, config.Place{})
	step.Note = r.lossNote(last, current)
	var outcome error
	if !scripted { // A script that defines it afresh leaves no time without it.
		outcome = cmp.Or(r.checkNothingToSend(current), r.holdAtStart(ctx, last, current))
	}
	if outcome == nil {
		outcome = r.deleteIfSafe(ctx, last, current)
	}
	if scripted && outcome != nil && r.QMgr.Err() == nil {
		return false, nil // The script's DEFINE meets the object, and says so.
	}
	cause, err := r.report(step, outcome)
	if cause != "" {
		r.kept = append(r.kept, keptObject{current, cause})
	}
	return cause != "", err
}

// holdAtStart refuses what a start may not delete. It takes a cluster queue out of its clusters instead: then no more is routed
// to it, and what the other members have kept for it while this one was down still arrives.
func (r *Reconciler) holdAtStart(ctx context.Context, last objectRecord, current object.Definition) error {
	if !r.AtStart {
		return nil
	}
	switch obstacle := r.checkDeletable(last, current); {
	case last.Kept:
		return cmp.Or(obstacle, errAwaitsReload)
	case obstacle != nil || !isClusterQueue(current):
		return obstacle
	}
	return cmp.Or(r.takeOutOfClusters(ctx, last, current), errOnTheirWay)
}

// takeOutOfClusters marks the queue as kept first, so that a start after a crash does not take it for one that was in no cluster.
func (r *Reconciler) takeOutOfClusters(ctx context.Context, last objectRecord, current object.Definition) error {
	key, blank := config.Key(current), object.TextValue("")
	last.Kept = true
	if err := r.objectRecords.save(key, last); err != nil {
		return err
	}
	cause, err := r.alter(ctx, config.Place{}, current, map[string]object.Value{object.Cluster.Keyword(): blank, object.ClusterNamelist.Keyword(): blank})
	if err != nil || cause != "" {
		return err
	}
	last.Definition = object.ClusterNamelist.With(object.Cluster.With(last.Definition, ""), "") // A block that returns sets them again.
	return r.objectRecords.save(key, last)
}

func isClusterQueue(def object.Definition) bool {
	return def.Type().Namespace() == object.Queues && def.Clustered()
}

// checkNothingToSend refuses the deletion of a channel whose transmission queue has messages that no other channel would send.
func (r *Reconciler) checkNothingToSend(def object.Definition) error {
	queue := object.XmitQ.Of(def)
	if status, _ := r.QMgr.QueueStatus(queue); def.Type() != object.Channel || status.Depth+status.UncommittedGets == 0 {
		return nil
	}
	isBlockForIt := func(o config.Object) bool {
		return o.Definition.Type() == object.Channel && object.XmitQ.Of(o.Definition) == queue
	}
	isOperatorsForIt := func(other object.Definition) bool {
		_, isFiles := r.objectRecords.records[config.Key(other)]
		return !isFiles && object.XmitQ.Of(other) == queue
	}
	if slices.ContainsFunc(r.objects, isBlockForIt) || slices.ContainsFunc(r.defs.Definitions(object.Channels), isOperatorsForIt) {
		return nil
	}
	return fmt.Errorf("no other channel would send the messages on its transmission queue %s: let it send them, or move them", queue)
}

// isShared reports that a shared definition has taken the object over, or that the file asks for that.
func (r *Reconciler) isShared(def object.Definition) bool {
	return r.QMgr.Catalog.SharingOf(def).Cluster != "" || slices.ContainsFunc(r.File.Shared, func(block shared.Block) bool {
		return block.Edit.Adopt && block.Edit.Name == def.Name() && block.Edit.Type == def.Type()
	})
}

// checkOwned refuses an object that has an operator's work in it.
func (r *Reconciler) checkOwned(last objectRecord, current object.Definition) error {
	switch {
	case !last.Created || last.Definition.TypeLabel() != current.TypeLabel():
		return errNotCreated
	case !last.Pending && r.isAltered(last, current):
		return errAltered
	}
	return nil
}

const operatorsWorkNote = "what an operator has set is discarded"

func (r *Reconciler) lossNote(last objectRecord, current object.Definition) string {
	if r.checkOwned(last, current) != nil {
		return joinNotes(operatorsWorkNote, deletionNote(current))
	}
	return deletionNote(current)
}

// checkDeletable refuses a queue with messages and, without Force, an object that has an operator's work in it.
func (r *Reconciler) checkDeletable(last objectRecord, current object.Definition) error {
	if status, _ := r.QMgr.QueueStatus(current.Name()); current.Type() == object.QLocal && status.Depth > 0 {
		return errHoldsMessages
	}
	if r.Force {
		return nil
	}
	return r.checkOwned(last, current)
}

// deleteIfSafe deletes an object if that loses no message and, without Force, no operator's work. Its error completes "because ...".
func (r *Reconciler) deleteIfSafe(ctx context.Context, last objectRecord, current object.Definition) error {
	if err := r.checkDeletable(last, current); err != nil {
		return err
	}
	wasSending, err := r.stopToDelete(ctx, current)
	if err == nil {
		err = r.commands.Delete(ctx, current.Type().Namespace(), current.Name(), false)
	}
	switch {
	case err != nil && wasSending:
		_ = r.request(ctx, "START", current) // A batch in doubt is settled only by a channel that runs.
	case errors.Is(err, reason.QueueNotEmpty) && object.Usage.Of(current) != object.UsageXmitQ:
		return errHoldsMessages
	}
	return err
}

var errHoldsMessages = errors.New("it holds messages")

// stopToDelete stops what a start would find not yet running. It leaves a receiver alone, since the partner may have a batch in doubt.
func (r *Reconciler) stopToDelete(ctx context.Context, def object.Definition) (wasSending bool, err error) {
	switch {
	case def.Type() == object.Listener:
		r.stopListener(def.Name())
	case def.Type() == object.Service && object.ServiceType.Of(def) == object.ServiceServer:
		return false, r.request(ctx, "STOP", def)
	case object.ChannelType.Of(def) == object.Sender:
		if started, stopped := r.controlState(def.Name()); started && !stopped {
			return true, r.request(ctx, "STOP", def)
		}
	}
	return false, nil
}

// isAltered reports whether any attribute differs from what the file gave it, or from the default if it gave nothing.
func (r *Reconciler) isAltered(last objectRecord, current object.Definition) bool {
	defaults := r.defaults(current)
	for row, v := range current.All() {
		switch {
		case row.ReadOnly:
		// Taking a queue out of its clusters is how an operator lets it run empty.
		case current.Type().Namespace() == object.Queues && !current.Clustered() && (row.Keyword == object.Cluster.Keyword() || row.Keyword == object.ClusterNamelist.Keyword()):
		case slices.Contains(last.Given, row.Keyword):
			if v != valueOf(last.Definition, row.Keyword) {
				return true
			}
		case !last.isDefault(row, v, defaults):
			return true
		}
	}
	return false
}
