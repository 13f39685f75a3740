//go:build chaos && linux

package chaos

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
)

// fault is one event, from its start until it is healed.
type fault struct {
	*harness
	*faultRecord
	random   *rand.Rand
	node     *node
	duration time.Duration
}

// scope is what a kind of fault acts on.
type scope int

const (
	onProcess     scope = iota // One node's process or disk, which the fault has to itself.
	onHosts                    // The network, or several processes.
	onDefinitions              // Only definitions or clients.
)

type kind struct {
	name   string
	weight int
	scope  scope
	apply  func(fault) error
}

var allKinds = []kind{
	{"kill", 6, onProcess, fault.kill},
	{"pause", 3, onProcess, fault.pause},
	{"power-cut", 4, onProcess, fault.cutPower},
	{"restart", 3, onProcess, fault.restart},
	{"full-disk", 2, onProcess, fault.fillDisk},
	{"hung-disk", 2, onProcess, fault.hangDisk},
	{"flipped-bit", 3, onProcess, fault.flipBit},
	{"truncation", 2, onProcess, fault.truncate},
	{"partition", 3, onHosts, fault.partition},
	{"one-way-partition", 2, onHosts, fault.partitionOneWay},
	{"packet-loss", 2, onHosts, fault.losePackets},
	{"lost-answers", 1, onHosts, fault.loseAnswers},
	{"rolling-restart", 1, onHosts, fault.restartInTurn},
	{"switchover", 2, onHosts, fault.switchOver},
	{"wiped-repository", 1, onHosts, fault.wipeRepository},
	{"restored-repository", 1, onHosts, fault.restoreRepository},
	{"lost-repositories", 1, onHosts, fault.loseRepositories},
	{"promotion", 1, onDefinitions, fault.promote},
	{"demotion", 1, onDefinitions, fault.demote},
	{"suspend", 2, onDefinitions, fault.suspend},
	{"drain", 2, onDefinitions, fault.drain},
	{"force-remove", 1, onDefinitions, fault.remove},
	{"definition", 2, onDefinitions, fault.redefine},
	{"withdrawn-queue", 2, onDefinitions, fault.withdrawQueue},
	{"withdrawn-receiver", 1, onDefinitions, fault.withdrawReceiver},
	{"short-jobs", 2, onDefinitions, fault.runShortJobs},
	{"absent-consumer", 1, onDefinitions, fault.stopConsumer},
	{"full-instances", 1, onDefinitions, fault.fillInstances},
	{"shared-definition", 3, onDefinitions, fault.redefinePool},
}

// longPartition goes on beside the other kinds, one at a time.
var longPartition = kind{"long-partition", 0, onHosts, fault.partitionForLong}

// errSkipped ends a fault that has done nothing, because another fault holds a lock that it needs. It does not count.
var errSkipped = errors.New("skipped")

const (
	concurrentFaults = 3
	// A fault that takes longer than slotTime lets another start beside it.
	slotTime = 4 * time.Second
	// A long partition starts with the run, and then once in so many faults.
	longPartitionEvery = 100
)

// plan says which faults to apply. The seed decides their order, targets and lengths, but not how they overlap, and so
// not which are skipped.
type plan struct {
	seed     uint64
	kinds    string
	faults   int
	messages int64
	until    time.Time
	gap      time.Duration
}

func (p plan) includes(k kind) bool {
	return p.kinds == "" || slices.Contains(strings.Split(p.kinds, ","), k.name)
}

// weightedKinds lists each of the plan's kinds as many times as its weight.
func (p plan) weightedKinds() (weightedKinds []kind, err error) {
	for name := range strings.SplitSeq(p.kinds, ",") {
		if name != "" && name != longPartition.name && !slices.ContainsFunc(allKinds, func(k kind) bool { return k.name == name }) {
			return nil, fmt.Errorf("there is no kind of fault %q: docs/guarantees.md lists them", name)
		}
	}
	for _, k := range allKinds {
		if p.includes(k) {
			weightedKinds = append(weightedKinds, slices.Repeat([]kind{k}, k.weight)...)
		}
	}
	return weightedKinds, nil
}

// scheduler starts the faults of a plan.
type scheduler struct {
	*harness
	plan
	random  *rand.Rand
	drawn   int
	applied atomic.Int64
	active  sync.WaitGroup
}

// injectFaults returns when every fault is healed. After each long partition it heals all, and checks that messages flow:
// otherwise the next restart would hide a channel that never resumes.
func (h *harness) injectFaults(p plan) {
	weightedKinds, err := p.weightedKinds()
	if err != nil {
		h.checker.check(err)
		return
	}
	s := &scheduler{harness: h, plan: p, random: rand.New(rand.NewPCG(p.seed, 0))}
	defer s.active.Wait()
	slots := make(chan struct{}, concurrentFaults)
	var healed chan struct{} // Nil unless a long partition is under way.
	for started, longDue := 0, int64(0); s.wantsMore(); {
		if healed == nil && p.includes(longPartition) && (len(weightedKinds) == 0 || s.applied.Load() >= longDue) {
			ended := make(chan struct{})
			healed, longDue = ended, s.applied.Load()+longPartitionEvery
			s.start(longPartition, func() { close(ended) })
		}
		free := slots
		if len(weightedKinds) == 0 {
			free = nil
		}
		select {
		case <-healed:
			healed = nil
			s.active.Wait()
			h.awaitFlow()
		case free <- struct{}{}:
			if started%len(weightedKinds) == 0 { // Unlike independent draws, this gives a short run every kind.
				s.random.Shuffle(len(weightedKinds), func(i, j int) { weightedKinds[i], weightedKinds[j] = weightedKinds[j], weightedKinds[i] })
			}
			wake.Sleep(h.checker, p.gap+time.Duration(s.random.IntN(400))*time.Millisecond)
			release := sync.OnceFunc(func() { <-slots })
			time.AfterFunc(slotTime, release)
			s.start(weightedKinds[started%len(weightedKinds)], release)
			started++
		}
	}
}

func (s *scheduler) wantsMore() bool {
	return s.checker.Err() == nil && (s.applied.Load() < int64(s.faults) || s.acknowledged() < s.messages || time.Now().Before(s.until))
}

func (s *scheduler) start(k kind, ended func()) {
	s.drawn++
	random := rand.New(rand.NewPCG(s.seed, uint64(s.drawn)))
	f := fault{s.harness, &faultRecord{number: s.drawn, kind: k.name}, random, s.nodes[random.IntN(len(s.nodes))], time.Duration(random.ExpFloat64()*1000) * time.Millisecond}
	s.active.Go(func() {
		defer ended()
		err := f.run(k)
		if errors.Is(err, errSkipped) {
			return
		}
		if err != nil {
			s.checker.check(fmt.Errorf("fault: %d, %s: %w", f.number, k.name, err))
		}
		s.checker.count(k.name)
		s.applied.Add(1)
	})
}

func (f fault) run(k kind) (err error) {
	if k.scope == onProcess {
		if !f.node.faultLock.TryLock() {
			return errSkipped
		}
		defer f.node.faultLock.Unlock()
		f.checker.check(f.node.checkRunning())
		f.describe("%s", f.node.name)
	}
	f.delaysFailover = k.scope == onHosts || k.scope == onProcess && f.node.member.isReplicated()
	f.history.begin(f.faultRecord)
	defer func() { f.history.end(f.faultRecord, errors.Is(err, errSkipped)) }()
	return k.apply(f)
}

// waitTimes lets the fault go on for a multiple of its duration, or until something is found.
func (f fault) waitTimes(times time.Duration) error { return f.wait(times * f.duration) }

func (f fault) wait(d time.Duration) error {
	wake.Sleep(f.checker, d)
	return f.checker.Err()
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// withLocks runs a fault with all of the locks, or skips it if one stays taken.
func (f fault) withLocks(apply func() error, locks ...*sync.Mutex) error {
	for _, lock := range locks {
		err := retry(f.checker, slotTime, func() error {
			if !lock.TryLock() {
				return errSkipped
			}
			return nil
		})
		if err != nil {
			return err
		}
		defer lock.Unlock()
	}
	return apply()
}
