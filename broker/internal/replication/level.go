package replication

import "github.com/ferrymq/ferry/internal/storage/journal"

// levelKey is where the voter's file keeps the agreed journal level, so that it is known at a start while another instance
// is down.
const levelKey = "JournalLevel"

// Level implements [journal.Replicator].
func (l *localReplica) Level() journal.Level {
	return max(journal.Level(l.level.Load()), journal.Level1)
}

// agreeLevel raises the journal level, which enables newer records, if every instance can apply them.
func (l *localReplica) agreeLevel() {
	reports := make(map[string]report)
	for name, p := range l.node.peers {
		if r := p.lastReport(); r.hasAnswered() {
			reports[name] = r
		}
	}
	var members []string
	for _, s := range l.servers() {
		if name := voterID(s.ID).instance(); name != l.node.Instance {
			members = append(members, name)
		}
	}
	stored := min(journal.Level(l.voter.number(levelKey)), journal.NewestLevel)
	level := uint32(max(commonLevel(l.voter.Group, members, reports), stored))
	for old := l.level.Load(); old < level && !l.level.CompareAndSwap(old, level); {
		old = l.level.Load()
	}
}

// commonLevel is the highest level that all the other instances have reported, or that one of the group has seen them
// report. A member that has not reported may run any release. An instance that is not yet a member counts too, since it may
// join.
func commonLevel(group string, members []string, reports map[string]report) journal.Level {
	all, agreed := journal.NewestLevel, journal.Level1
	for _, name := range members {
		all = min(all, reports[name].Level)
	}
	for _, r := range reports {
		all = min(all, r.Level)
		if r.Group == group {
			agreed = max(agreed, r.AgreedLevel)
		}
	}
	return min(max(all, agreed), journal.NewestLevel)
}

func (l *localReplica) storeLevel() {
	if level := uint64(l.Level()); level > max(l.voter.number(levelKey), uint64(journal.Level1)) {
		_ = l.voter.change(func() { l.voter.Numbers[levelKey] = level }) // The next vote stores it too.
		l.node.logger.Info("all instances know this release's journal, so do not start an older release among them", "level", level)
	}
}
