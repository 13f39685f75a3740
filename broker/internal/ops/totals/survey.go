package totals

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/ops/remote"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/repository"
)

const (
	// These bound the wait for the lists of members, and for each answer.
	listTimeout, askTimeout = time.Second, 2 * time.Second
	asksAtOnce              = 32
	// briefWait is how long a question counts among asksAtOnce, and how long a survey waits for a member that was silent the last time.
	briefWait = 200 * time.Millisecond
	// A survey serves all callers for twice as long as it took, within these bounds. So callers cannot keep a cluster busy.
	minReuse, maxReuse = time.Second, 4 * time.Second
	// forgetAfter frees the last survey's memory once nobody is looking.
	forgetAfter = time.Minute
)

// report is what is known of one member in one cluster. Its maps never change, so surveys share them.
type report struct {
	cluster string
	member  repository.Peer
	at      time.Time    // When the member was last asked.
	silent  *atomic.Bool // Whether its last question timed out. All surveys share it, since a question may outlast its survey.
	// missed says why there are no figures. The queues then come from the directory. If no full repository can tell,
	// unsure is set, and they are the last that were known.
	missed           error
	unsure           bool
	digest           string
	queues           map[string]client.MemberQueue
	figures, holding map[string]client.QueueFigures
}

type survey struct {
	reports  []report                   // Of the other members.
	self     map[string]repository.Peer // By cluster.
	unlisted []string                   // The clusters that may have more members.
	expires  time.Time
}

// about leaves out all other queues, unless the name is blank.
func (v survey) about(name string) survey {
	if name == "" {
		return v
	}
	v.reports = slices.Clone(v.reports)
	for i, r := range v.reports {
		v.reports[i].queues = nil
		if q, has := r.queues[name]; has {
			v.reports[i].queues = map[string]client.MemberQueue{name: q}
		}
	}
	return v
}

func (s *Service) recentSurvey(ctx context.Context) survey {
	recent, _, _ := s.surveying.Do("", func() (any, error) {
		s.mu.Lock()
		last := s.latest
		s.mu.Unlock()
		if time.Now().Before(last.expires) {
			return last, nil
		}
		next := s.survey(context.WithoutCancel(ctx), last) // Other callers may be waiting for it.
		s.remember(next)
		return next, nil
	})
	return recent.(survey)
}

func (s *Service) remember(latest survey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latest = latest
	if s.forget == nil {
		s.forget = time.AfterFunc(forgetAfter, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.latest = survey{}
		})
	}
	s.forget.Reset(forgetAfter)
}

func (s *Service) survey(ctx context.Context, last survey) survey {
	began := time.Now()
	next := s.listMembers(ctx, last)
	forEach(next.reports, func(r *report) { s.askMember(ctx, r) })
	answered := slices.DeleteFunc(slices.Clone(next.reports), func(r report) bool { return r.missed != nil })
	forEach(next.reports, func(r *report) {
		if r.missed != nil {
			s.askDirectory(ctx, r, answered)
		}
	})
	next.expires = time.Now().Add(min(max(2*time.Since(began), minReuse), maxReuse))
	return next
}

// listMembers begins each member's report with its last one.
func (s *Service) listMembers(ctx context.Context, last survey) survey {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	earlier := map[[2]string]report{}
	for _, r := range last.reports {
		earlier[[2]string{r.cluster, r.member.QMID}] = r
	}
	next := survey{self: map[string]repository.Peer{}}
	for _, roster := range s.Relay.Clusters.Rosters(ctx) {
		if !roster.Complete {
			next.unlisted = append(next.unlisted, roster.Cluster)
		}
		for _, member := range roster.Members {
			if s.Relay.IsSelf(member.QMID) {
				next.self[roster.Cluster] = member
				continue
			}
			r := earlier[[2]string{roster.Cluster, member.QMID}]
			r.cluster, r.member, r.unsure, r.figures, r.holding = roster.Cluster, member, false, nil, nil
			next.reports = append(next.reports, r)
		}
	}
	return next
}

// forEach returns once every ask has. One that is slow makes way for the next, so that it cannot hold up the others.
func forEach(reports []report, ask func(*report)) {
	var asks sync.WaitGroup
	turns := make(chan struct{}, asksAtOnce)
	for i := range reports {
		turns <- struct{}{}
		asks.Go(func() {
			makeWay := sync.OnceFunc(func() { <-turns })
			defer makeWay()
			defer time.AfterFunc(briefWait, makeWay).Stop()
			ask(&reports[i])
		})
	}
	asks.Wait()
}

var (
	errDown   = errors.New("it is down")
	errSilent = errors.New("it does not answer in time")
	errOlder  = errors.New("it runs an older Ferry: upgrade it, or ask it directly")
)

func (s *Service) askMember(ctx context.Context, r *report) {
	if r.member.Liveness == repository.Down {
		r.missed = errDown
		return
	}
	about := *r
	r.await(func() (client.MemberQueues, error) { return s.ask(ctx, about.member, about) })
}

// await takes a member's answer. If the member was silent the last time, it waits only briefly, so that a hung member delays
// one survey and not all. The question then runs on, to learn whether the next survey should wait.
func (r *report) await(ask func() (client.MemberQueues, error)) {
	if r.silent == nil {
		r.silent = new(atomic.Bool)
	}
	var impatient <-chan time.Time
	if r.silent.Load() {
		impatient = time.After(briefWait)
	}
	var answer client.MemberQueues
	silent, outcome := r.silent, make(chan error, 1)
	go func() {
		var err error
		answer, err = ask()
		silent.Store(errors.Is(err, errSilent))
		outcome <- err
	}()
	select {
	case r.missed = <-outcome:
	case <-impatient:
		r.missed = errSilent
	}
	if r.at = time.Now(); r.missed == nil {
		r.take(answer)
	}
}

// askDirectory learns which queues a missed member has, so that the other queues' totals are known to be whole.
func (s *Service) askDirectory(ctx context.Context, r *report, answered []report) {
	answer, err := s.MemberQueues(r.cluster, r.member.QMID, r.digest)
	for _, other := range answered {
		if err != nil && other.cluster == r.cluster && other.member.Full {
			answer, err = s.ask(ctx, other.member, *r)
		}
	}
	if r.unsure = err != nil; !r.unsure {
		r.take(answer)
	}
}

func (s *Service) ask(ctx context.Context, whom repository.Peer, about report) (client.MemberQueues, error) {
	deadline := time.Now().Add(askTimeout)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	target := remote.Target{Name: whom.Name, Identity: whom.QMID, Addresses: []string{whom.Address}}
	answer, err := s.Relay.Client(target).MemberQueues(ctx, about.cluster, about.member.QMID, about.digest)
	switch {
	case errors.Is(err, client.ErrTooOld):
		return answer, errOlder
	case err != nil && !time.Now().Before(deadline):
		return answer, errSilent
	}
	return answer, remote.Cause(err)
}

func (r *report) take(answer client.MemberQueues) {
	if answer.Digest != r.digest {
		r.digest, r.queues = answer.Digest, indexed(answer.Queues)
	}
	r.figures, r.holding = answer.Figures, answer.Holding
}

func indexed(queues []client.MemberQueue) map[string]client.MemberQueue {
	byName := make(map[string]client.MemberQueue, len(queues))
	for _, q := range queues {
		byName[q.Name] = q
	}
	return byName
}
