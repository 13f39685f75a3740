package replica

import "github.com/ferrymq/ferry/internal/journal"

// levelKey is where the voter's file keeps the agreed level, for a start while another instance is down.
const levelKey = "JournalLevel"

// Level implements [journal.Replicator].
func (l *life) Level() journal.Level { return max(journal.Level(l.level.Load()), journal.Level1) }

// agreeLevel raises the level to the highest that all instances have reported, or that one of the group has seen them report.
func (l *life) agreeLevel() {
	all, agreed := journal.NewestLevel, journal.Level(l.voter.number(levelKey))
	for _, p := range l.node.peers {
		r := p.seen()
		if r.Group == l.voter.Group {
			agreed = max(agreed, r.AgreedLevel)
		}
		if r.wasHeard() {
			all = min(all, r.Level)
		}
	}
	for _, s := range l.servers() {
		name := voterID(s.ID).instance()
		if p := l.node.peers[name]; name != l.node.Instance && (p == nil || !p.seen().wasHeard()) {
			all = journal.Level1
		}
	}
	level := uint32(min(max(all, agreed), journal.NewestLevel))
	for old := l.level.Load(); old < level && !l.level.CompareAndSwap(old, level); {
		old = l.level.Load()
	}
}

// keepLevel records the level, if it has risen.
func (l *life) keepLevel() {
	if level := uint64(l.Level()); level > max(l.voter.number(levelKey), uint64(journal.Level1)) {
		_ = l.voter.change(func() { l.voter.Numbers[levelKey] = level }) // The next vote stores it too.
	}
}
