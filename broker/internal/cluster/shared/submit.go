package shared

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr/event"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/repository"
)

// Request is a list of edits, which are committed together. Its JSON goes between queue managers.
type Request struct {
	Edits []Edit `json:"edits"`
	// MoreToCome spares a script the wait for the members after each of its commands. See Await.
	MoreToCome bool `json:"more_to_come,omitempty"`
}

// Forwarder takes a request to a full repository as a relayed command, with the login of whoever has made it.
type Forwarder func(ctx context.Context, full repository.Peer, cluster string, request Request) ([]Outcome, error)

type forwarderKey struct{}

// WithForwarder returns a context in which a partial repository can Submit.
func WithForwarder(ctx context.Context, forward Forwarder) context.Context {
	return context.WithValue(ctx, forwarderKey{}, forward)
}

const (
	// conflictRetries bounds how often a request is planned again because another came first.
	conflictRetries = 20
	// announcePause gathers the changes of a script into few batches on the members.
	announcePause = 250 * time.Millisecond
	// spreadTime is the time within which a change has reached the running members, whether or not a command has waited for them.
	spreadTime = 5 * time.Second
)

// Submit makes an administrator's changes, all or none, and returns an outcome for each. A partial repository has no
// authority to do so, and forwards the request. Errors carry reason codes.
func (s *Service) Submit(ctx context.Context, clusterName string, request Request) ([]Outcome, error) {
	if err := auth.From(ctx).CheckRole(auth.Admin, "change shared definitions"); err != nil {
		return nil, err
	}
	return s.submit(ctx, clusterName, request, auth.AuthorOf(auth.From(ctx)))
}

func (s *Service) submit(ctx context.Context, clusterName string, request Request, author auth.Author) (outcomes []Outcome, err error) {
	repo, err := s.Clusters.Repository(clusterName)
	if err != nil {
		return nil, err
	}
	if !repo.Joined() {
		return nil, reason.Errorf(reason.ClusterResolutionError, "%s is not a member of cluster %s at present: send the change to a member, or see ferry status for how to join", s.QMgr.Name(), clusterName)
	}
	if !repo.Standing(s.QMgr.Name()).Full {
		outcomes, err = s.forward(ctx, repo, clusterName, request)
	} else if outcomes, err = s.commit(ctx, repo, clusterName, request.Edits, author); err == nil && request.MoreToCome {
		s.unannounced.Store(clusterName, true)
		s.announce.Notify()
	} else if err == nil {
		repo.AwaitShared(ctx)
	}
	if err == nil && request.MoreToCome {
		s.unawaited.Store(clusterName, true)
	}
	return outcomes, err
}

// Await waits for the members to act on the changes that were submitted with MoreToCome.
func (s *Service) Await(ctx context.Context) { s.awaitEach(ctx, &s.unawaited) }

func (s *Service) runAnnouncements(ctx context.Context) {
	for s.announce.Wait(ctx) && wake.Sleep(ctx, announcePause) {
		s.awaitEach(ctx, &s.unannounced)
	}
}

func (s *Service) awaitEach(ctx context.Context, clusters *sync.Map) {
	for name := range clusters.Range {
		clusters.Delete(name)
		if repo, err := s.Clusters.Repository(name.(string)); err == nil {
			repo.AwaitShared(ctx)
		}
	}
}

// forward tries the running full repositories in turn, until one has got the request.
func (s *Service) forward(ctx context.Context, repo *repository.Repository, clusterName string, request Request) ([]Outcome, error) {
	forward, _ := ctx.Value(forwarderKey{}).(Forwarder)
	if forward == nil {
		return nil, reason.Errorf(reason.NotAuthorized, "%s is not a full repository of cluster %s, and cannot pass this change on: send it to a full repository", s.QMgr.Name(), clusterName)
	}
	err := noQuorum(clusterName, fmt.Errorf("%s reaches no full repository", s.QMgr.Name()))
	for _, full := range repo.Roster(ctx) {
		if !full.Full || full.Liveness == repository.Down || full.QMID == s.QMgr.QMID() {
			continue
		}
		outcomes, failure := forward(ctx, full, clusterName, request)
		if errors.Is(failure, reason.HostNotAvailable) {
			err = noQuorum(clusterName, fmt.Errorf("%s does not answer: %s", full.Name, mqsc.Failure(failure).Cause))
			continue
		}
		if failure == nil && len(outcomes) != len(request.Edits) {
			failure = reason.Errorf(reason.OutcomePending, "%s has given a malformed answer", full.Name)
		}
		return outcomes, failure
	}
	return nil, err
}

func noQuorum(clusterName string, cause error) error {
	return reason.Errorf(reason.ClusterResolutionError, "shared definitions need a quorum of the full repositories of cluster %s: "+
		"start those that are down, or remove a lost one by force, and repeat the change (%v)", clusterName, cause)
}

// commit runs on a full repository.
func (s *Service) commit(ctx context.Context, repo *repository.Repository, clusterName string, edits []Edit, author auth.Author) ([]Outcome, error) {
	for attempt := 0; ; attempt++ {
		base := repo.Shared()
		plans, changes, err := planAll(clusterName, base, edits, author)
		if err != nil {
			return nil, err
		}
		if overwritesFromFile(edits, plans) && !repo.SharedSettled() {
			return nil, reason.Errorf(reason.ClusterResolutionError, "%s cannot tell yet whether cluster %s has a later definition", s.QMgr.Name(), clusterName)
		}
		if slices.ContainsFunc(plans, planned.replacesRecentOrder) {
			repo.AwaitShared(ctx)
		}
		switch err := repo.ChangeShared(ctx, base, changes...); {
		case err == nil:
			return s.record(ctx, repo, clusterName, edits, plans), nil
		case errors.Is(err, repository.ErrSharedConflict) && attempt < conflictRetries:
		case errors.Is(err, repository.ErrNoQuorum), errors.Is(err, repository.ErrNoRepository):
			return nil, noQuorum(clusterName, err)
		default:
			return nil, reason.Errorf(reason.CommandFailed, "%v", err)
		}
	}
}

func planAll(clusterName string, base *repository.SharedSet, edits []Edit, author auth.Author) (plans []planned, changes []repository.SharedChange, err error) {
	for _, edit := range edits {
		p, err := edit.plan(clusterName, read(base.Get(string(edit.Kind), edit.Name)), author)
		switch {
		case err != nil && edit.Block == "":
			return nil, nil, err
		case err != nil:
			p.Refusal = mqsc.Failure(err).Cause
		case p.change != nil:
			changes = append(changes, *p.change)
		}
		plans = append(plans, p)
	}
	return plans, changes, nil
}

// replacesRecentOrder reports that a change would take the place of a purge or an adoption that the members may not have seen yet.
// They follow only the latest version, and so would never carry that out.
func (p planned) replacesRecentOrder() bool {
	return p.change != nil && (p.before.Purge || p.before.Adopt) && time.Since(p.before.Record.At) < spreadTime
}

// overwritesFromFile reports that a block would change a record. After a restore, that record may be older than the members'.
func overwritesFromFile(edits []Edit, plans []planned) bool {
	for i, p := range plans {
		if edits[i].Block != "" && p.change != nil && p.before.Record != nil {
			return true
		}
	}
	return false
}

// record logs and audits committed edits, and returns their outcomes.
func (s *Service) record(ctx context.Context, repo *repository.Repository, clusterName string, edits []Edit, plans []planned) (outcomes []Outcome) {
	for i, p := range plans {
		if hosts := p.after.Hosts; len(hosts) > 0 && !slices.ContainsFunc(repo.Members(), func(m *repository.Member) bool { return p.after.IsHostedBy(m.Name) }) {
			p.Warnings = append(p.Warnings, fmt.Sprintf("no member of cluster %s matches %s yet; mind that names are case-sensitive", clusterName, strings.Join(hosts, ", ")))
		}
		outcomes = append(outcomes, p.Outcome)
		if p.change == nil {
			continue
		}
		edit, verb, details := edits[i], "DEFINE", []any{"set", p.after.describe(clusterName, edits[i])}
		if p.change.Delete {
			verb, details = "DELETE", []any{"purge", p.after.Purge}
		} else if !p.Created {
			verb = "ALTER"
		}
		if p.before.Exists() {
			details = append(details, "was", p.before.describe(clusterName, edit))
		}
		if p.after.Adopt {
			details = append(details, "adopt", true)
		}
		command := fmt.Sprintf("%s %s(%s) SHARED(%s)", verb, cmp.Or(string(p.after.Type), "SETTING"), edit.Name, clusterName)
		s.Logger.Info("ran", "command", command)
		s.Auth.Audit(ctx, command, details...)
		s.Auth.Events().Emit(auth.Attributed(ctx, p.event(clusterName, edit)))
	}
	return outcomes
}

// event describes the change to the cluster's record. Each member reports the change to its own instance.
func (p planned) event(clusterName string, edit Edit) event.Event {
	var before, after string
	if p.before.Exists() {
		before = p.before.describe(clusterName, edit)
	}
	if !p.change.Delete {
		after = p.after.describe(clusterName, edit)
	}
	e := event.OfRecord("SHARED", edit.Name, before, after)
	e.Details["shared"] = clusterName
	return e
}
