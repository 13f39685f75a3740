package broker

import (
	"slices"

	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
)

const outdatedFile = "this instance's file is one that another has since replaced, so its objects were not applied: " +
	"bring it up to date or, to go back to it, run ferry reload"

// appliedFiles has the digests of the latest files that a replicated queue manager has applied, the newest last. They
// keep a standby whose file was overlooked from undoing a change, and deleting its objects, when it takes over.
func (t *tenure) appliedFiles() table.Table[[]string] {
	return table.Open[[]string](t.qm.Tables(), table.AppliedFiles)
}

func (t *tenure) isOutdated(file *config.File) (bool, error) {
	digests, _, err := t.appliedFiles().Get("")
	at := slices.Index(digests, file.Digest(t.config.Name))
	return t.replica != nil && at >= 0 && at < len(digests)-1, err
}

func (t *tenure) noteApplied(file *config.File) error {
	const kept = 100
	digests, _, err := t.appliedFiles().Get("")
	digest := file.Digest(t.config.Name)
	if t.replica == nil || err != nil || len(digests) > 0 && digests[len(digests)-1] == digest {
		return err
	}
	digests = append(slices.DeleteFunc(digests, func(other string) bool { return other == digest }), digest)
	return t.appliedFiles().Save("", digests[max(len(digests)-kept, 0):])
}
