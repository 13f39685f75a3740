package reconcile

import (
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// Drift returns a sentence for each way in which the queue manager differs from the file as it was applied.
// An object that the file has never named does not count.
func (r *Reconciler) Drift() []string {
	var drift []string
	for _, wanted := range r.objects {
		drift = append(drift, r.objectDrift(wanted)...)
	}
	for _, left := range r.kept {
		if _, exists := r.current(left.definition); exists {
			drift = append(drift, fmt.Sprintf("%s is no longer in the file, and was kept because %s", left.definition, left.cause))
		}
	}
	return slices.Concat(drift, r.scriptDrift(), r.clusterDrift(), r.failures)
}

func (r *Reconciler) objectDrift(wanted config.Object) []string {
	def := wanted.Definition
	current, exists := r.current(def)
	var drift []string
	switch {
	case !exists && r.isReplacedReceiver(def):
	case !exists:
		drift = []string{fmt.Sprintf("%s is in the file, but has been deleted", def)}
	case current.TypeLabel() != def.TypeLabel():
		drift = []string{fmt.Sprintf("%s is a %s; the file says %s", def.Name(), current.TypeLabel(), def.TypeLabel())}
	default:
		for _, keyword := range wanted.Given {
			if row, v, _ := current.Lookup(keyword); v != valueOf(def, keyword) {
				drift = append(drift, fmt.Sprintf("%s has %s; the file says %s", def, row.Format(v), row.Format(valueOf(def, keyword))))
			}
		}
		drift = append(drift, r.channelDrift(wanted)...)
	}
	if cause := r.refusals[config.Key(def)]; cause != "" && drift != nil {
		drift = append(drift, fmt.Sprintf("%s at %s could not be applied, and is tried at the next start: %s", def, wanted.At, cause))
	}
	return drift
}

// isReplacedReceiver reports that def is a cluster block's own receiver, and that the member has another in its place.
func (r *Reconciler) isReplacedReceiver(def object.Definition) bool {
	name := object.Cluster.Of(def)
	return def.Name() == cluster.DefaultReceiverName(name, r.QMgr.Name()) &&
		slices.ContainsFunc(r.QMgr.Catalog.Definitions(object.Channels), func(other object.Definition) bool {
			return object.ChannelType.Of(other) == object.ClusterReceiver && object.Cluster.Of(other) == name
		})
}

func (r *Reconciler) channelDrift(wanted config.Object) []string {
	def := wanted.Definition
	if def.Type() != object.Channel {
		return nil
	}
	started, stopped := r.Channels.ControlState(def.Name())
	switch toRun := wanted.Start || object.ChannelType.Of(def) != object.Sender; {
	case toRun && stopped:
		return []string{fmt.Sprintf("%s has been stopped; the file has it running", def)}
	case wanted.Start && !started:
		return []string{fmt.Sprintf("%s has not been started; the file has it running", def)}
	case !toRun && started && !stopped:
		return []string{fmt.Sprintf("%s has been started; the file says start = false", def)}
	}
	return nil
}

func (r *Reconciler) clusterDrift() []string {
	var drift []string
	for _, status := range r.Clusters.Statuses() {
		if status.Suspended {
			drift = append(drift, fmt.Sprintf("the queue manager is suspended from cluster %s until RESUME QMGR", status.Cluster))
		}
	}
	for _, c := range r.File.Clusters {
		if !c.Full && object.Repos.Of(r.QMgr.Catalog.QMgrDefinition()) == c.Name {
			drift = append(drift, fmt.Sprintf("the queue manager is a full repository of cluster %s; the file says partial", c.Name))
		}
	}
	return drift
}
