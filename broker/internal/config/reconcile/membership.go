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
// way here, and a full repository has a vote. ferry leave sees to both. Until then the receiver, its namelist and the role stay,
// and so does the receiver's record, which is what reports the membership after a restart.

func isClusterReceiver(def object.Definition) bool {
	return object.ChannelType.Of(def) == object.ClusterReceiver
}

// membershipsThrough lists the clusters that a receiver joins, or that a receiver's namelist does.
func (r *Reconciler) membershipsThrough(def object.Definition) []string {
	if isClusterReceiver(def) {
		return def.Clusters(r.defs)
	}
	if def.Type() == object.Namelist {
		for _, channel := range r.defs.Definitions(object.Channels) {
			if isClusterReceiver(channel) && channel.ClusterList() == def.Name() {
				return channel.Clusters(r.defs)
			}
		}
	}
	return nil
}

// departureNote takes the memberships that a definition gave before it was changed.
func (r *Reconciler) departureNote(before []string) (note string) {
	for _, name := range before {
		if !r.isMember(name) && !r.fileJoins(name) {
			note = joinNotes(note, fmt.Sprintf("the queue manager drops out of cluster %s, without moving its messages as ferry leave does", name))
		}
	}
	return note
}

// reportMemberships takes a definition that has left the file. It adds a step for each cluster of which that has made the queue
// manager a member, and which the file has dropped, and reports whether there is any.
func (r *Reconciler) reportMemberships(gone object.Definition) (found bool) {
	for _, name := range r.membershipsThrough(gone) {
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
	for _, o := range r.objects {
		if isClusterReceiver(o.Definition) && slices.Contains(o.Definition.Clusters(appliedNamelists{r}), cluster) {
			return true
		}
	}
	for _, script := range r.scripted {
		if script.defined && script.target.Type() == object.Channel && slices.Equal(script.Values[object.ChannelType.Keyword()], []string{string(object.ClusterReceiver)}) &&
			slices.Equal(script.Values[object.Cluster.Keyword()], []string{cluster}) {
			return true
		}
	}
	return false
}

// appliedNamelists is a catalog of the namelists as they are once the blocks have been applied.
type appliedNamelists struct{ *Reconciler }

func (r appliedNamelists) Definition(ns object.Namespace, name string) (object.Definition, bool) {
	for _, o := range r.objects {
		if o.Definition.Type().Namespace() == ns && o.Definition.Name() == name {
			return o.Definition, true
		}
	}
	def, exists := r.defs.Definition(ns, name)
	_, wasBlock := r.objectRecords.records[config.Key(def)]
	if _, scripted := r.scripted[config.Key(def)]; wasBlock && !scripted {
		return object.Definition{}, false
	}
	return def, exists
}

// settleRepositoryRole corrects the changes to the queue manager: it stays a full repository of a cluster that it has yet to
// leave, and with Force it becomes the partial one that a block asks for.
func (r *Reconciler) settleRepositoryRole(wanted config.Object, current object.Definition, changes map[string]object.Value) {
	keyword := object.Repos.Keyword()
	switch {
	case slices.Contains(wanted.Given, keyword), slices.Contains(wanted.Given, object.ReposNamelist.Keyword()):
	case slices.ContainsFunc(current.Clusters(r.defs), func(name string) bool { return slices.Contains(r.unleft, name) }):
		delete(changes, keyword)
		delete(changes, object.ReposNamelist.Keyword())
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
