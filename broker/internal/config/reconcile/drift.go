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
func (r *Reconciler) Drift() []string { return r.drift(true) }

// DriftBesideSteps leaves out what the steps that failed say already.
func (r *Reconciler) DriftBesideSteps() []string { return r.drift(false) }

func (r *Reconciler) drift(withFailedSteps bool) (drift []string) {
	for _, wanted := range r.objects {
		switch differences, cause := r.objectDrift(wanted), r.refusals[config.Key(wanted.Definition)]; {
		case cause == "":
			drift = append(drift, differences...)
		case withFailedSteps && differences != nil:
			drift = append(append(drift, differences...), notApplied(wanted.Definition.String(), wanted.At, cause))
		}
	}
	if withFailedSteps {
		drift = append(drift, r.leftoverDrift()...)
	}
	drift = slices.Concat(drift, r.recordDrift(withFailedSteps), r.scriptDrift(), r.clusterDrift())
	for _, failure := range r.failures {
		if withFailedSteps || !failure.isStep {
			drift = append(drift, failure.text)
		}
	}
	return drift
}

func notApplied(subject string, at config.Place, cause string) string {
	return fmt.Sprintf("%s at %s could not be applied, and is tried at the next reload or start: %s", subject, at, cause)
}

func keptBecause(subject, cause string) string {
	return fmt.Sprintf("%s is no longer in the file, and was kept because %s", subject, cause)
}

// leftoverDrift lists what has left the file, and is still there.
func (r *Reconciler) leftoverDrift() (drift []string) {
	for _, left := range r.kept {
		if _, exists := r.current(left.definition); exists {
			drift = append(drift, keptBecause(left.definition.String(), left.cause))
		}
	}
	for _, name := range r.unleft {
		if r.isMember(name) {
			drift = append(drift, fmt.Sprintf("cluster %s is no longer in the file, but %s", name, r.stillAMember(name)))
		}
	}
	return drift
}

func (r *Reconciler) objectDrift(wanted config.Object) (drift []string) {
	def := wanted.Definition
	current, exists := r.current(def)
	switch fits := current.TypeLabel() == def.TypeLabel(); {
	case !fits && r.isMeantToBeGone(def):
		return nil
	case !exists && r.refusals[config.Key(def)] != "":
		return []string{fmt.Sprintf("%s is in the file, but does not exist", def)}
	case !exists:
		return []string{fmt.Sprintf("%s is in the file, but has been deleted", def)}
	case !fits:
		return []string{fmt.Sprintf("%s is a %s; the file says %s", def.Name(), current.TypeLabel(), def.TypeLabel())}
	}
	drifted := r.driftedValues(wanted, current)
	for _, keyword := range wanted.Given {
		if v, differs := drifted[keyword]; differs {
			row, has, _ := current.Lookup(keyword)
			drift = append(drift, fmt.Sprintf("%s has %s; the file says %s", def, row.Format(has), row.Format(v)))
		}
	}
	if _, state := r.channelDrift(wanted); state != "" {
		drift = append(drift, state)
	}
	return drift
}

// driftedValues returns the block's values that the object does not have. The scripts run after the blocks, so they overrule them.
func (r *Reconciler) driftedValues(wanted config.Object, current object.Definition) (drifted map[string]object.Value) {
	for _, keyword := range wanted.Given {
		if v := valueOf(wanted.Definition, keyword); v != valueOf(current, keyword) && !r.scriptsDecide(current, keyword) {
			if drifted == nil {
				drifted = make(map[string]object.Value)
			}
			drifted[keyword] = v
		}
	}
	return drifted
}

// isMeantToBeGone reports that a script has deleted a block's object, or that def is a cluster block's own receiver and the
// member has another in its place.
func (r *Reconciler) isMeantToBeGone(def object.Definition) bool {
	if r.scripted[config.Key(def)].deletes {
		return true
	}
	name := object.Cluster.Of(def)
	return def.Name() == cluster.DefaultReceiverName(name, r.QMgr.Name()) && r.isMember(name)
}

// channelDrift says whether a block's channel is to run, and how its state differs from that, if it does.
func (r *Reconciler) channelDrift(wanted config.Object) (toRun bool, drift string) {
	def := wanted.Definition
	toRun = wanted.Start || !wanted.Stopped && object.ChannelType.Of(def) != object.Sender
	if def.Type() != object.Channel || r.scripted[config.Key(def)].control != "" {
		return toRun, ""
	}
	switch started, stopped := r.controlState(def.Name()); {
	case wanted.Stopped && !stopped:
		drift = fmt.Sprintf("%s is not stopped; the file says stopped = true", def)
	case toRun && stopped:
		drift = fmt.Sprintf("%s has been stopped; the file has it running", def)
	case wanted.Start && !started:
		drift = fmt.Sprintf("%s has not been started; the file has it running", def)
	case !toRun && started && !stopped:
		drift = fmt.Sprintf("%s has been started; the file says start = false", def)
	}
	return toRun, drift
}

// suspensions lists the clusters from which the queue manager is suspended.
func (r *Reconciler) suspensions() (clusters []string) {
	for _, status := range r.Clusters.Statuses() {
		if status.Suspended {
			clusters = append(clusters, status.Cluster)
		}
	}
	return clusters
}

func (r *Reconciler) clusterDrift() (drift []string) {
	for _, name := range r.suspensions() {
		suspends := func(c config.Command) bool { return c.Verb == "SUSPEND" && c.Option("CLUSTER") == name }
		if !slices.ContainsFunc(r.File.Commands, suspends) {
			drift = append(drift, fmt.Sprintf("the queue manager is suspended from cluster %s until RESUME QMGR", name))
		}
	}
	if r.isWronglyFull() {
		drift = append(drift, fmt.Sprintf("the queue manager is a full repository of cluster %s; the file says partial", object.Repos.Of(r.defs.QMgrDefinition())))
	}
	return drift
}
