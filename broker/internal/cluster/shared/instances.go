package shared

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/event"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/mqtext"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/repository"
)

const (
	// revisit is how often the definitions that are not settled here are looked at again. The others are not polled.
	revisit = 500 * time.Millisecond
	// linger is how long an instance stays after the other members have been told that it retires, for messages that are on their way.
	linger = time.Second
	// The keeper rests after a round for as long as that took, up to longestRest. A script's changes so gather into fewer rounds.
	longestRest = 100 * time.Millisecond
	// batchSize bounds the instances in one entry of the journal.
	batchSize = 1000
)

// State says what has become of a shared definition on this member.
type State string

const (
	NotHosted State = "none"
	Hosted    State = "hosted"
	Pending   State = "pending"
	Clash     State = "clash"
	Refused   State = "refused"  // The member cannot follow the latest change.
	Leaving   State = "leaving"  // The instance is handing its messages over.
	Leftover  State = "leftover" // The definition has been deleted, and the instance has not.
	Declined  State = "declined"
)

// unsettled is a definition that a member has not been able to follow to its end.
type unsettled struct {
	record  *repository.SharedRecord
	state   State
	problem string    // It is blank while nothing stands in the way.
	retired time.Time // When this run first found the instance retiring.
}

// progress is how far a member has come with one cluster's definitions. It is replaced, never changed.
type progress struct {
	set       *repository.SharedSet
	unsettled map[string]unsettled // By the record's key.
}

// instanceKeeper makes this member's objects agree with the shared definitions. Only its goroutine changes instances.
type instanceKeeper struct {
	Config
	latest atomic.Pointer[map[string]progress] // By cluster.
}

func (k *instanceKeeper) progressIn(clusterName string) progress {
	if all := k.latest.Load(); all != nil {
		return (*all)[clusterName]
	}
	return progress{}
}

func (k *instanceKeeper) run(ctx context.Context) {
	var revisitAt time.Time
	for ctx.Err() == nil {
		records, clusters := k.Clusters.SharedChanges.Next(), k.Clusters.Changes.Next()
		began := time.Now()
		due := !began.Before(revisitAt)
		var again <-chan time.Time
		if k.followAll(ctx, due) {
			if due {
				revisitAt = time.Now().Add(revisit)
			}
			again = time.After(time.Until(revisitAt))
		}
		wake.Sleep(ctx, min(time.Since(began), longestRest))
		select {
		case <-ctx.Done():
		case <-records:
		case <-clusters:
		case <-again:
		}
	}
}

// followAll acts on the sets that have changed and, if revisits is set, on what is unsettled. It reports whether anything still is.
func (k *instanceKeeper) followAll(ctx context.Context, revisits bool) (anyUnsettled bool) {
	all, reports := map[string]progress{}, map[*repository.Repository]repository.SharedReport{}
	for _, name := range k.Clusters.Names() {
		repo, err := k.Clusters.Repository(name)
		if err != nil {
			continue
		}
		now, set := k.progressIn(name), repo.Shared()
		if !repo.Joined() && !set.Empty() && !k.Declines {
			continue // Its administrator may change the instances meanwhile, so a member that returns looks at them all.
		}
		if now.set != set || revisits && len(now.unsettled) > 0 {
			if now.set == nil {
				repo.ReportShared(repository.SharedReport{Declines: k.Declines})
			}
			p := pass{Config: k.Config, cluster: name, repo: repo, before: now.unsettled, unsettled: map[string]unsettled{}}
			p.run(ctx, set, now.set)
			now = progress{set, p.unsettled}
			reports[repo] = repository.SharedReport{Set: set, Declines: k.Declines, Problems: now.problems()}
		}
		all[name], anyUnsettled = now, anyUnsettled || len(now.unsettled) > 0
	}
	k.latest.Store(&all)
	for repo, report := range reports {
		repo.ReportShared(report)
	}
	return anyUnsettled
}

func (p progress) problems() (problems []string) {
	for _, key := range slices.Sorted(maps.Keys(p.unsettled)) {
		if u := p.unsettled[key]; u.problem != "" {
			problems = append(problems, fmt.Sprintf("shared %s %s: %s", u.record.Kind, u.record.Name, u.problem))
		}
	}
	return problems
}

// pass takes one step for each of a cluster's definitions that needs one.
type pass struct {
	Config
	cluster           string
	repo              *repository.Repository
	before, unsettled map[string]unsettled

	stores, removals []work
}

// work is a change to one instance.
type work struct {
	Definition
	author   context.Context //nolint:containedctx // It names the author for the audit log.
	instance catalog.Instance
}

// run looks at what is unsettled, and at the records that differ from those of the last set, which may be nil.
func (p *pass) run(ctx context.Context, set, last *repository.SharedSet) {
	if p.Declines {
		if last == nil {
			if err := p.QMgr.Catalog.Unshare(p.cluster); err != nil {
				p.Logger.Warn("cannot make the instances of shared definitions local", "error", err)
			}
		}
		return
	}
	for _, u := range p.before {
		if record := set.Get(u.record.Kind, u.record.Name); record == u.record {
			p.consider(ctx, record, u.retired)
		}
	}
	for _, kind := range objectKinds {
		for record := range set.Since(last, string(kind)) {
			p.consider(ctx, record, time.Time{})
		}
	}
	if len(p.stores)+len(p.removals) > 0 {
		p.apply(ctx)
	}
}

func (p *pass) note(d Definition, state State, problem string) {
	u := p.unsettled[d.Record.Key()]
	u.record, u.state, u.problem = d.Record, state, problem
	p.unsettled[d.Record.Key()] = u
	if problem != "" && state != p.before[d.Record.Key()].state && (state == Clash || state == Refused) {
		p.Logger.Warn("cannot follow a shared definition", "cluster", p.cluster, d.Record.Kind, d.Record.Name, "because", problem)
	}
}

// consider plans the next step for one definition. retired is zero unless an earlier pass has found its instance retiring.
func (p *pass) consider(ctx context.Context, record *repository.SharedRecord, retired time.Time) {
	w := work{Definition: read(record)}
	var have local
	if w.instance.Replaces = p.QMgr.Catalog.Find(object.Namespace(record.Kind), record.Name); w.instance.Replaces != nil {
		have = local{w.instance.Replaces.Definition, w.instance.Replaces.Sharing}
	}
	next, state := nextStep(p.cluster, p.QMgr.Name(), w.Definition, have)
	if next == nothing {
		return
	}
	if next == clash {
		p.note(w.Definition, Clash, describeClash(p.cluster, w.Definition, have))
		return
	}
	var err error
	w.author, err = p.Auth.AdmitShared(ctx, auth.SharedChange{
		Author: w.Author, By: record.By, Secured: p.Clusters.Mux.Certificates() != nil, Adopts: w.instance.Replaces != nil && have.sharing.Cluster == "",
	})
	w.instance.Definition, w.instance.Sharing = have.definition, catalog.Sharing{Cluster: p.cluster, Stamp: stamp(record), State: state}
	if err == nil && next == define {
		w.instance.Definition, err = w.Instance(p.cluster, record.Name)
	} else if state == catalog.Deleted {
		w.instance.Definition = object.Cluster.With(have.definition, "")
	}
	switch {
	case err != nil:
		p.note(w.Definition, Refused, "this member does not follow its last change, because "+mqsc.Failure(err).Cause)
	case next == remove:
		p.considerRemoval(ctx, w, retired)
	default:
		p.stores = append(p.stores, w)
	}
}

func retiringState(sharing catalog.Sharing) State {
	if sharing.State == catalog.Leaving {
		return Leaving
	}
	return Leftover
}

func (p *pass) considerRemoval(ctx context.Context, w work, retired time.Time) {
	if retired.IsZero() {
		retired = time.Now()
	}
	p.unsettled[w.Record.Key()] = unsettled{retired: retired}
	obstacle := p.obstacleToRemoval(ctx, w)
	p.note(w.Definition, retiringState(w.instance.Sharing), obstacle)
	if obstacle == "" && time.Since(retired) >= linger {
		p.removals = append(p.removals, w)
	}
}

// obstacleToRemoval says why a retiring instance must stay, or returns "".
func (p *pass) obstacleToRemoval(ctx context.Context, w work) string {
	def := w.instance.Definition
	status, _ := p.QMgr.QueueStatus(def.Name())
	if def.Type() != object.QLocal {
		status = qmgr.QueueStatus{}
	}
	why, holds := "it has been deleted", mqtext.Count(status.Depth, "message")
	leaving := w.instance.Sharing.State == catalog.Leaving
	if leaving {
		why = "this member no longer hosts it"
	}
	switch handover := p.Clusters.HandoverOf(def.Name()); {
	case leaving && def.Clustered() && !p.hasSuccessor(ctx, w):
		return why + ", but the instance here stays until another member has one: start a host, or correct the hosts"
	case status.Depth > 0 && leaving && def.Clustered() && (handover.Staying > 0 || errors.Is(handover.Stuck, route.ErrNoBetter)):
		return fmt.Sprintf("%s, but the instance here holds %s that no other instance takes at present: see ferry route, or get them here", why, holds)
	case status.Depth > 0 && leaving && def.Clustered():
		return fmt.Sprintf("%s, and the instance here has %s still to hand over", why, holds)
	case status.Depth > 0 && !w.Purge:
		return fmt.Sprintf("%s, but the instance here stays while it holds %s: get them, or run DELETE QLOCAL('%s') PURGE here", why, holds, def.Name())
	case !w.Purge && expectsMore(def, status, time.Now()):
		return why + ", but the instance here stays while messages pass through it: stop the applications that put them"
	}
	return ""
}

// hasSuccessor reports that the name stays known in the cluster without this member's instance.
func (p *pass) hasSuccessor(ctx context.Context, w work) bool {
	if w.Type == object.Topic {
		return slices.ContainsFunc(p.repo.SharedProgress(), func(member repository.SharedProgress) bool {
			return member.State == repository.SharedCurrent && w.IsHostedBy(member.Name)
		})
	}
	answer, _ := p.repo.Lookup(ctx, w.Record.Name) // Without an answer, the instance stays.
	return slices.ContainsFunc(answer.Instances, func(other repository.Instance) bool { return !other.Member.Self && !other.Leaving })
}

// apply makes all the changes as one declaration, and waits until the other members can see them.
func (p *pass) apply(ctx context.Context) {
	changesTopics := slices.ContainsFunc(slices.Concat(p.stores, p.removals), func(w work) bool { return w.Record.Kind == string(Topic) })
	_ = p.Clusters.Batch(func() error {
		if p.repo.Joined() { // The member may have left while this waited for its turn.
			p.remove()
			p.store()
		}
		return nil
	})
	if changesTopics {
		_ = p.AdvertiseTopics() // The federation retries by itself.
	}
	p.Clusters.AwaitPublished(ctx)
}

// store commits queues in batches, and topics one by one, since whether a topic is allowed depends on the others.
func (p *pass) store() {
	isTopic := func(w work) bool { return w.Record.Kind == string(Topic) }
	queues := slices.DeleteFunc(slices.Clone(p.stores), isTopic)
	topics := slices.DeleteFunc(p.stores, func(w work) bool { return !isTopic(w) })
	for _, batch := range slices.Concat(slices.Collect(slices.Chunk(queues, batchSize)), slices.Collect(slices.Chunk(topics, 1))) {
		instances := make([]catalog.Instance, len(batch))
		for i, w := range batch {
			instances[i] = w.instance
		}
		refusals, err := p.QMgr.Catalog.DefineInstances(instances)
		for i, w := range batch {
			if refusal := failureOf(i, refusals, err); refusal != nil {
				p.note(w.Definition, Refused, "this member cannot follow its last change: "+mqsc.Failure(refusal).Cause)
				continue
			}
			if w.instance.Sharing.State != catalog.Hosted {
				p.note(w.Definition, retiringState(w.instance.Sharing), "")
			}
			p.auditStore(w)
			p.report(w, w.instance.Definition)
			p.purge(w)
		}
	}
}

// purge discards a deleted queue's messages without waiting for its removal, before which the name may be defined again.
func (p *pass) purge(w work) {
	if def := w.instance.Definition; w.Purge && def.Type() == object.QLocal {
		// If an application holds a message, the removal reports that, and tries again.
		if count, err := p.QMgr.Catalog.Clear(def.Name()); err == nil {
			p.Auth.Audit(w.author, "CLEAR "+def.String(), "version", w.Record.Version, "messages", count)
		}
	}
}

func failureOf(i int, refusals []error, ofAll error) error {
	if ofAll != nil {
		return ofAll
	}
	return refusals[i]
}

func (p *pass) auditStore(w work) {
	verb, details := "ALTER", []any{"version", w.Record.Version}
	switch old := w.instance.Replaces; {
	case w.instance.Sharing.State != catalog.Hosted:
		details = append(details, "instance", string(w.instance.Sharing.State))
	case old == nil:
		verb = "DEFINE"
		fallthrough
	default:
		details = append(details, "set", w.Script(p.cluster, w.Record.Name))
		if old != nil && old.Sharing.Cluster == "" {
			details = append(details, "adopt", true)
		}
	}
	p.Auth.Audit(w.author, verb+" "+w.instance.Definition.String(), details...)
}

// report makes an event of a change to this member's instance. after is zero for a deletion.
func (p *pass) report(w work, after object.Definition) {
	var before object.Definition
	if old := w.instance.Replaces; old != nil {
		before = old.Definition
	}
	if !before.Equal(after) {
		e := auth.Attributed(w.author, event.OfDefinition(before, after))
		e.Details["shared"] = p.cluster
		p.QMgr.Events.Emit(e)
	}
}

func (p *pass) remove() {
	for _, purge := range []bool{false, true} {
		for batch := range slices.Chunk(slices.DeleteFunc(slices.Clone(p.removals), func(w work) bool { return w.Purge != purge }), batchSize) {
			objects, depths := make([]*catalog.Object, len(batch)), make([]int, len(batch))
			for i, w := range batch {
				if objects[i] = w.instance.Replaces; objects[i].Queue != nil {
					depths[i] = objects[i].Queue.Status().Depth
				}
			}
			refusals, err := p.QMgr.Catalog.DeleteInstances(objects, purge)
			for i, w := range batch {
				if refusal := failureOf(i, refusals, err); refusal != nil {
					p.note(w.Definition, retiringState(w.instance.Sharing), "the instance here cannot be deleted yet: "+mqsc.Failure(refusal).Cause)
					continue
				}
				// The next pass finds it settled, or makes the instance of another type.
				p.note(w.Definition, Pending, "")
				p.Auth.Audit(w.author, "DELETE "+w.instance.Definition.String(), "version", w.Record.Version, "messages", depths[i])
				p.report(w, object.Definition{})
			}
		}
	}
}
