package broker

import (
	"slices"

	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/broker/internal/replication"
)

func (b *Broker) digestOf(file *config.File) replication.FileDigest {
	return replication.FileDigest{Ordered: file.Digest(b.settings.Name), Content: file.ContentDigest(b.settings.Name)}
}

// The file history has the digests of the latest files that a replicated queue manager has applied, the newest last. It
// keeps a standby whose file was not updated from undoing a change, and deleting its objects, when it takes over.
//
// Instances of earlier releases read and write only the list of ordered digests. So the content digests are a list apart,
// in which each follows the ordered digest that it belongs to.
const orderedDigests, digestPairs = "", "content"

func readFileHistory(qm *qmgr.Manager) (history []replication.FileDigest, _ error) {
	lists, err := table.Open[[]string](qm.Tables(), table.AppliedFiles).All()
	for _, ordered := range lists[orderedDigests] {
		digest := replication.FileDigest{Ordered: ordered}
		for pair := range slices.Chunk(lists[digestPairs], 2) {
			if pair[0] == ordered {
				digest.Content = pair[len(pair)-1]
			}
		}
		history = append(history, digest)
	}
	return history, err
}

func isOutdated(qm *qmgr.Manager, digest replication.FileDigest) (bool, error) {
	history, err := readFileHistory(qm)
	return slices.ContainsFunc(history, digest.Matches) && !digest.Matches(history[len(history)-1]), err
}

func addToFileHistory(qm *qmgr.Manager, digest replication.FileDigest) error {
	const kept = 100
	history, err := readFileHistory(qm)
	if err != nil || len(history) > 0 && history[len(history)-1] == digest {
		return err
	}
	history = append(slices.DeleteFunc(history, func(other replication.FileDigest) bool { return other.Ordered == digest.Ordered }), digest)
	lists := make(map[string][]string)
	for _, d := range history[max(len(history)-kept, 0):] {
		lists[orderedDigests] = append(lists[orderedDigests], d.Ordered)
		lists[digestPairs] = append(lists[digestPairs], d.Ordered, d.Content)
	}
	return table.Open[[]string](qm.Tables(), table.AppliedFiles).SaveAll(lists)
}
