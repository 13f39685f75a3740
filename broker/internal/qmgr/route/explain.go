package route

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// Explanation is what ferry route prints: the steps by which an address was resolved, up to the end or the first error.
type Explanation struct {
	Steps []string
	// Verdicts are those of the workload algorithm, if it took part.
	Verdicts []Verdict
}

// Verdict says whether the workload algorithm removed a candidate, or chose it. A candidate with neither mark is
// eligible, but it is not its turn in the round robin.
type Verdict struct {
	Candidate
	RemovedBy Rule
	Chosen    bool
}

// step records one step. It takes a function, so that an ordinary put formats no text.
func (r *resolution) step(describe func() string) {
	if e := r.request.Explain; e != nil {
		e.Steps = append(e.Steps, describe())
	}
}

// explainChoice returns the candidate that the next put would get, and records the verdicts.
func (r *resolution) explainChoice(b *balancer, candidates []Candidate) *Candidate {
	removals := make(map[Candidate]Rule)
	chosen := b.peek(candidates, func(c Candidate, rule Rule) { removals[c] = rule })
	if e := r.request.Explain; e != nil {
		for _, c := range candidates {
			e.Verdicts = append(e.Verdicts, Verdict{Candidate: c, RemovedBy: removals[c], Chosen: chosen != nil && *chosen == c})
		}
	}
	return chosen
}

func describeRemote(def object.Definition, to Address) string {
	if object.RemoteName.Of(def) != "" {
		return fmt.Sprintf("%s stands for %s", def, to)
	}
	if to.QMgr == "" {
		return fmt.Sprintf("%s is a queue-manager alias with a blank RQMNAME, so %s is resolved without a queue manager name", def, to)
	}
	return fmt.Sprintf("%s is an alias for queue manager %s", def, to.QMgr)
}

func describeInstances(name string, candidates []Candidate) string {
	var clusters []string
	for _, c := range candidates {
		clusters = append(clusters, c.Cluster)
	}
	slices.Sort(clusters)
	return fmt.Sprintf("%s is a queue of cluster %s", name, strings.Join(slices.Compact(clusters), " and "))
}
