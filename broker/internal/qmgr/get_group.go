package qmgr

import (
	"cmp"
	"context"
	"hash/maphash"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/wake"
)

// groupProgress records which sequence numbers of one group have been seen.
type groupProgress struct {
	contiguous int32          // Every number up to this one has been seen.
	beyond     map[int32]bool // The higher numbers that have been seen.
	last       int32          // The number of the group's last message, or zero until that is seen.
}

func sequenceOf(m *message.Message) int32 { return max(m.SequenceNumber, 1) }

// add records m's sequence number, and reports whether it is new.
func (p *groupProgress) add(m *message.Message) bool {
	n := sequenceOf(m)
	if n <= p.contiguous || p.beyond[n] || p.last > 0 && n > p.last {
		return false
	}
	if m.Flags&message.FlagLastInGroup != 0 {
		p.last = n
	}
	if n > p.contiguous+1 {
		if p.beyond == nil {
			p.beyond = make(map[int32]bool)
		}
		p.beyond[n] = true
		return true
	}
	for p.contiguous = n; p.beyond[p.contiguous+1]; p.contiguous++ {
		delete(p.beyond, p.contiguous+1)
	}
	return true
}

func (p *groupProgress) complete() bool { return p.last > 0 && p.contiguous >= p.last }

// maxTrackedGroups bounds the incomplete groups that one get keeps in memory.
const maxTrackedGroups = 1 << 17

// groupScan is one pass over a queue. It tracks the groups whose ids hash to the range from low to high, and halves that range
// when they are too many. Further passes then cover the rest.
type groupScan struct {
	seed      maphash.Seed
	low, high uint64
	groups    map[message.ID]groupProgress
	narrowed  func()
}

func (s *groupScan) covers(id message.ID) bool {
	hash := maphash.Bytes(s.seed, id[:])
	return s.low <= hash && hash <= s.high
}

// completes records m, and reports whether its group is complete.
func (s *groupScan) completes(m *message.Message) bool {
	if m.GroupID.IsZero() {
		return true
	}
	if len(s.groups) >= maxTrackedGroups {
		s.high = s.low + (s.high-s.low)/2
		maps.DeleteFunc(s.groups, func(id message.ID, _ groupProgress) bool { return !s.covers(id) })
		s.narrowed()
	}
	if !s.covers(m.GroupID) {
		return false
	}
	p := s.groups[m.GroupID]
	p.add(m)
	s.groups[m.GroupID] = p
	return p.complete()
}

// takeGroup returns the first complete group, in sequence order.
func (in *Input) takeGroup(ctx context.Context, want queue.Want) ([]Delivery, error) {
	for began, wait := time.Now(), want.Wait; ; {
		scan := groupScan{seed: maphash.MakeSeed(), high: math.MaxUint64, groups: make(map[message.ID]groupProgress)}
		first, err := in.takeCompleting(ctx, &scan, want.Match, wait)
		if err != nil || len(first) > 0 && first[0].Message.GroupID.IsZero() {
			return first, err
		}
		if len(first) > 0 {
			group, err := in.takeRest(ctx, first[0], scan.groups[first[0].Message.GroupID].last)
			if len(group) > 0 || err != nil {
				return group, err
			}
			// Another consumer has taken some of it since.
		}
		if want.Wait != queue.Forever {
			wait = want.Wait - time.Since(began)
		}
		if len(first) == 0 && wait <= 0 {
			return nil, nil
		}
	}
}

// takeCompleting takes a message that completes its group, using the given scan, which starts empty. If there are too
// many groups to track at once, it may return none before the wait is over, and the caller looks again.
func (in *Input) takeCompleting(ctx context.Context, scan *groupScan, match queue.Match, wait time.Duration) ([]Delivery, error) {
	const lookAgain = time.Second
	waiting, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()
	scan.narrowed = stopWaiting
	first, err := in.takeWhere(waiting, queue.Want{Match: match, Wait: wait}, scan.completes)
	if len(first) > 0 || scan.high == math.MaxUint64 {
		return first, err
	}
	for {
		clear(scan.groups)
		first, err = in.takeWhere(ctx, queue.Want{Match: match}, scan.completes)
		if len(first) > 0 || err != nil {
			return first, err
		}
		if scan.high == math.MaxUint64 {
			break
		}
		scan.low, scan.high = scan.high+1, math.MaxUint64
	}
	wake.Sleep(ctx, min(wait, lookAgain))
	return nil, ctx.Err()
}

// takeRest takes the other messages of first's group. If any is missing, it releases them all and returns none.
func (in *Input) takeRest(ctx context.Context, first Delivery, last int32) ([]Delivery, error) {
	found := groupProgress{last: last}
	found.add(first.Message)
	group, size := []Delivery{first}, 0
	var err error
	if last > 1 {
		var rest []Delivery
		rest, err = in.takeWhere(ctx, queue.Want{Match: queue.Match{GroupID: first.Message.GroupID}, Max: int(last) - 1, MaxBytes: MaxUnitBytes}, found.add)
		group = append(group, rest...)
	}
	for _, delivery := range group {
		size += len(delivery.Message.Content)
	}
	if len(group) < int(last) {
		Release(group)
		if size >= MaxUnitBytes {
			err = reason.Errorf(reason.SyncpointLimitReached, "group %s holds over %d MiB: get its messages by its id instead", first.Message.GroupID, MaxUnitBytes>>20)
		}
		return nil, err
	}
	slices.SortFunc(group, func(a, b Delivery) int { return cmp.Compare(sequenceOf(a.Message), sequenceOf(b.Message)) })
	return group, nil
}

func (in *Input) takeWhere(ctx context.Context, want queue.Want, accept queue.Selector) ([]Delivery, error) {
	consumer, err := in.queue.OpenConsumer(InputOptions{Uncounted: true, ForGroup: true, SelectorText: in.selectorText, Selector: func(m *message.Message) bool {
		return (in.selector == nil || in.selector(m)) && accept(m)
	}})
	if err != nil {
		return nil, err
	}
	defer consumer.Close()
	return consumer.Take(ctx, want)
}
