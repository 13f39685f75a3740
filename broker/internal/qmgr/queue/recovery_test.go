package queue

import (
	"testing"
	"time"

	"github.com/ferrymq/ferry/internal/storage/journal"
)

func TestACheckpointKeepsWhatIsPersistentAndNothingElse(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		many := numbered(2*blockEntries + 1)
		f.put(many...)
		f.put(text("in-memory", nonPersistent))
		f.put(text("in-journal", nonPersistent), text("delayed", delayedBy(time.Second)), text("brief", expiresIn(time.Second)))
		f.take(Want{Max: 2})
		f.reservePuts(text("uncommitted"))
		must(t, f.store.journal.Checkpoint())

		recovered := f.afterPowerLoss()
		recovered.startSweep()
		recovered.shows(bodies(many...) + " brief")
		recovered.put(text("new"))
		advance(time.Second)
		recovered.shows(bodies(many...) + " delayed new")
	})
}

func TestAFailureThatIsSavedAfterACheckpointCountsOnce(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.put(text("a"))
		f.handOut().Failed().Release()
		must(t, f.store.journal.Checkpoint())
		equal(t, "before the save", f.afterPowerLoss().past(), "0 true")
		f.store.SaveFailures()
		equal(t, "after the save", f.afterPowerLoss().past(), "1 true")
		equal(t, "without a restart", f.past(), "1 true")
	})
}

func TestPreparedChangesAreRecoveredFromACheckpoint(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.put(text("got"), text("other"))
		copied := text("copy")
		changes := f.reservePuts(copied, copied, text("urgent", priority(9)))
		changes.Remove(f.take(Want{})[0].Hold, Got)
		var entry journal.Entry
		prepared := changes.Prepare(&entry)
		must(t, f.store.journal.Commit(&entry))
		must(t, f.store.journal.Checkpoint())

		f = f.afterPowerLoss()
		recovered, err := f.store.Recover(prepared)
		must(t, err)
		f.shows("other")
		equal(t, "the depth", f.Status().Depth, 5)
		f.commit(&recovered)
		f.afterPowerLoss().shows("urgent other copy copy")
		equal(t, "the body queue", f.store.Queue(prepared.BodyQueue), nil)
	})
}
