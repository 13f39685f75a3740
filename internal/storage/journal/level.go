package journal

// Level counts the releases that have added operations, or fields of operations, to what the parts store.
type Level uint32

// The levels. An instance of a replicated queue manager stops at an operation of a level above its own.
const (
	Level1 Level = iota + 1
	Level2

	NewestLevel = Level2
)

// Knows reports whether operations of a level may be submitted: always, unless the journal is replicated and an instance
// may run a release that lacks them. Once true it stays true. It takes no lock.
//
// Apply and Restore must not ask, and Checkpoint must write nothing of a level that no operation has brought, since a
// checkpoint is copied to other instances.
func (j *Journal) Knows(level Level) bool {
	return j.options.Replicator == nil || j.options.Replicator.Level() >= level
}
