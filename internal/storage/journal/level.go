package journal

// Level is the version of the operations that the parts store. It rises with each release that adds an operation, or a
// field of one.
type Level uint32

// The levels. An instance of a replicated queue manager stops at an operation of a level above its own.
const (
	Level1 Level = iota + 1
	Level2

	NewestLevel = Level2
)

// Supports reports whether operations of a level may be submitted. It is false only if the journal is replicated and
// some instance may run a release that lacks them. Once true it stays true. It takes no lock.
//
// Apply and Restore must not call it. Checkpoint must write data of a level only if an operation of that level was
// applied, because checkpoints are copied to other instances.
func (j *Journal) Supports(level Level) bool {
	return j.options.Replicator == nil || j.options.Replicator.Level() >= level
}
