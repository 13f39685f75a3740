package route

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// On a DEFBIND(NOTFIXED) queue whose messages follow consumers, a message group has a home: the queue instance that its messages
// go to, so that one consumer gets them all. Unlike a binding, a home is given up as soon as it cannot serve, and the messages
// stay unbound.

// maxGroupHomes is how many groups' homes are remembered. Beyond it, the least recently used is forgotten.
const maxGroupHomes = 100_000

type groupKey struct {
	queue string
	group message.ID
}

func keepsGroupsTogether(c Candidate) bool { return c.Follows && !c.BindOnOpen && !c.BindOnGroup }

// seeksGroupHome reports whether the request is for a message of a group that has a home among the instances of a local queue.
func (r *resolution) seeksGroupHome(def object.Definition) bool {
	return !r.request.Group.IsZero() && !r.request.FromCluster && def.FollowsConsumers() && object.DefBind.Of(def) == object.BindNotFixed
}

// instancesForGroup waits until the other instances of a local queue, and their consumers, are known. Otherwise a group's first
// messages would stay here, and the rest would overtake them. Puts go on while the cluster cannot answer, so the wait is
// short and rare. What has been learned is kept for longer than the pause between two waits.
func (r *resolution) instancesForGroup(name string) []Candidate {
	const longestWait, pause = time.Second, 30 * time.Second
	var wait time.Duration
	if last, waited := r.groupWaits.Load(name); !waited || time.Since(last.(time.Time)) > pause {
		wait = longestWait
		defer func() { r.groupWaits.Store(name, time.Now()) }()
	}
	ctx, cancel := context.WithTimeout(r.ctx, wait)
	defer cancel()
	candidates, _ := r.clusters().Instances(ctx, name)
	return candidates
}

// groupHome returns the candidate for a message of the request's group. There is at least one eligible candidate.
func (r *resolution) groupHome(key balancerKey, candidates, eligible []Candidate) *Candidate {
	group := groupKey{key.name, r.request.Group}
	channel, _ := r.groupHomes.Get(group)
	if home := onChannel(eligible, channel); home != nil {
		return home
	}
	home := onChannel(candidates, channel)
	if home != nil && r.request.Move == (Move{}) && !key.policy.isFull(*home) && staysHome(*home, eligible[0]) {
		return home
	}
	home = homeByHash(group.group, eligible)
	r.groupHomes.Add(group, home.Channel)
	return home
}

// staysHome reports whether a group stays at its home although the workload algorithm prefers another candidate. It does while
// its consumer may still be there.
func staysHome(home, preferred Candidate) bool {
	outranked := home.Rank < preferred.Rank || home.ChannelRank < preferred.ChannelRank
	return reachesConsumer(home) && canReplaceDraining(home) && !outranked
}

// homeByHash gives every member the same answer for the same candidates, and each candidate a share of the groups by its weight.
// This is weighted rendezvous hashing.
func homeByHash(group message.ID, eligible []Candidate) *Candidate {
	score := func(c Candidate) float64 {
		sum := sha256.Sum256(append(group[:], c.QMgr...))
		fraction := (float64(binary.BigEndian.Uint32(sum[:])) + 0.5) / (1 << 32)
		return float64(max(c.Weight, 1)) / -math.Log(fraction)
	}
	return new(slices.MaxFunc(eligible, func(a, b Candidate) int { return cmp.Compare(score(a), score(b)) }))
}
