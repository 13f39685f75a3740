package shared

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
)

// BlockChange is what a block of the file makes of the cluster's definition.
type BlockChange struct {
	Block
	Before Definition
	After  Content
	// Refusal says why the cluster does not take it.
	Refusal string
}

// PlanFile returns the changes that SetFile would have submitted, and changes nothing.
func (s *Service) PlanFile(blocks []Block, force bool) (changes []BlockChange) {
	for _, block := range blocks {
		due, old, isDue := s.file.editFor(block, force)
		if !isDue || old.Exists() && block.agreesWith(old) {
			continue
		}
		p, err := due.Edit.plan(block.Cluster, old, old.Author)
		change := BlockChange{Block: block, Before: old, After: p.after}
		if err != nil {
			change.Refusal = mqsc.Failure(err).Cause
		}
		if err != nil || p.change != nil {
			changes = append(changes, change)
		}
	}
	return changes
}

// Leftovers returns the definitions that the file has had blocks for, that these blocks lack, and that the cluster still has.
// Each has only its cluster, kind and name.
func (s *Service) Leftovers(blocks []Block) (left []Block) {
	applied, _ := s.file.digests.All() // A record is only a text, so it can always be read.
	for _, block := range blocks {
		delete(applied, block.key())
	}
	for _, key := range slices.Sorted(maps.Keys(applied)) {
		clusterName, rest, _ := strings.Cut(key, " ")
		kind, name, _ := strings.Cut(rest, "/")
		if block := (Block{Cluster: clusterName, Edit: Edit{Kind: Kind(kind), Name: name}}); s.file.definitionOf(block).Exists() {
			left = append(left, block)
		}
	}
	return left
}

// Forget makes a leftover one that the file has never had.
func (s *Service) Forget(left Block) error { return s.file.digests.Erase(left.key()) }

// LeftoverText is the sentence of drift for a leftover.
func LeftoverText(left Block) string {
	cure := fmt.Sprintf("DELETE it with SHARED('%s')", left.Cluster)
	if left.Edit.Kind == Setting {
		cure = fmt.Sprintf("clear it with ALTER CLUSTER('%s')", left.Cluster)
	}
	return fmt.Sprintf("%s is no longer in the file, and stays in cluster %s, since another member's file may have it: %s, or reload with --force to leave it to the cluster",
		left, left.Cluster, cure)
}

func (b Block) String() string { return fmt.Sprintf("the shared %s %s", b.Edit.Kind, b.Edit.Name) }
