package reconcile

import (
	"context"
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// The file never takes a queue manager out of a cluster by dropping its block, or its last receiver: messages may be on their
// way here, and a full repository has a vote. ferry leave sees to both. Until then the receiver and REPOS stay, and so does the
// receiver's record, which is what reports the membership after a restart.

func isClusterReceiver(def object.Definition) bool {
	return object.ChannelType.Of(def) == object.ClusterReceiver
}

// reportMemberships takes a definition that has left the file. It adds a step for each cluster of which that has made the queue
// manager a member, and which the file has dropped, and reports whether there is any.
func (r *Reconciler) reportMemberships(gone object.Definition) (found bool) {
	if !isClusterReceiver(gone) {
		return false
	}
	for _, name := range gone.Clusters(r.defs) {
		if !r.isMember(name) || r.fileJoins(name) {
			continue
		}
		found = true
		if !slices.Contains(r.unleft, name) {
			r.unleft = append(r.unleft, name)
			r.Steps = append(r.Steps, client.Step{Action: client.ActionLeave, Kind: "cluster", Name: name, Subject: "cluster " + name, Error: r.stillAMember(name)})
		}
	}
	return found
}

func (r *Reconciler) stillAMember(cluster string) string {
	return fmt.Sprintf("%s is still a member: run ferry leave %[1]s --cluster %s, which first moves its messages", r.QMgr.Name(), cluster)
}

func (r *Reconciler) isMember(cluster string) bool {
	return slices.ContainsFunc(r.defs.Definitions(object.Channels), func(def object.Definition) bool { return r.receivesFor(def, cluster) })
}

func (r *Reconciler) receivesFor(def object.Definition, cluster string) bool {
	return isClusterReceiver(def) && slices.Contains(def.Clusters(r.defs), cluster)
}

// fileJoins reports whether a block or a script has a receiver for the cluster.
func (r *Reconciler) fileJoins(cluster string) bool {
	if slices.ContainsFunc(r.objects, func(o config.Object) bool { return r.receivesFor(o.Definition, cluster) }) {
		return true
	}
	for _, script := range r.scripted {
		if script.defined && script.target.Type() == object.Channel && slices.Equal(script.Values[object.ChannelType.Keyword()], []string{string(object.ClusterReceiver)}) &&
			slices.Equal(script.Values[object.Cluster.Keyword()], []string{cluster}) {
			return true
		}
	}
	return false
}

// settleRepositoryRole corrects the changes to the queue manager: it stays a full repository of a cluster that it has yet to
// leave, and with Force it becomes the partial one that a block asks for.
func (r *Reconciler) settleRepositoryRole(wanted config.Object, current object.Definition, changes map[string]object.Value) {
	keyword := object.Repos.Keyword()
	switch {
	case slices.Contains(wanted.Given, keyword):
	case slices.Contains(r.unleft, object.Repos.Of(current)):
		delete(changes, keyword)
	case r.Force && r.isWronglyFull():
		changes[keyword] = object.TextValue("")
	}
}

// isWronglyFull reports that the queue manager is a full repository of a cluster whose block says partial, and no script overrules that.
func (r *Reconciler) isWronglyFull() bool {
	own := r.defs.QMgrDefinition()
	return !r.scriptsDecide(own, object.Repos.Keyword()) &&
		slices.ContainsFunc(r.File.Clusters, func(c config.Cluster) bool { return !c.Full && c.Name == object.Repos.Of(own) })
}

func hasLeftCluster(last, current object.Definition) bool {
	return isClusterReceiver(last) && last.Clustered() && !current.Clustered()
}

// removeFormerReceiver deletes the receiver that ferry leave has left in no cluster. One that has been used becomes the operator's,
// since a sender may yet have to settle a batch with it.
func (r *Reconciler) removeFormerReceiver(ctx context.Context, last objectRecord, current object.Definition) error {
	last.Definition = object.Cluster.With(last.Definition, "")
	if r.Channels.HasReceived(current.Name()) || r.checkOwned(last, current) != nil {
		return nil
	}
	if err := r.deleteIfSafe(ctx, last, current); err != nil {
		return r.QMgr.Err()
	}
	_, err := r.report(objectStep(client.ActionDelete, current, config.Place{}), nil)
	return err
}
