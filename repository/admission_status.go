package repository

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// recentRetries is for how many retry intervals Status lists a blocked queue manager that has called, and is no member.
const recentRetries = 15

// blockedMembers lists the known members that are blocked or unchecked, and the strangers that are being refused, in
// order of name.
func (r *Repository) blockedMembers(snap *snapshot) (blocks []Block) {
	listed := r.view.allMembers()
	qmids := slices.Collect(maps.Keys(listed))
	r.admitter.mu.Lock()
	for qmid, seen := range r.admitter.lastSeen {
		if _, isListed := listed[qmid]; !isListed && time.Since(seen) < recentRetries*r.settings.RetryInterval {
			qmids = append(qmids, qmid)
		}
	}
	r.admitter.mu.Unlock()
	for _, qmid := range qmids {
		if block := snap.admissions.blockOf(qmid); block != nil {
			blocks = append(blocks, *block)
		}
	}
	slices.SortFunc(blocks, func(a, b Block) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.QMID, b.QMID)) })
	return blocks
}

// addBlocks describes the blocks on other members, and those on this one that no other warning has.
func (w *warnings) addBlocks(s Status, listed map[string]listing, refusals map[string]string) {
	for _, block := range s.Blocked {
		switch _, isListed := listed[block.QMID]; {
		case block.Unchecked:
			w.add("%s. If %s is down, start it", block, block.Name)
		case isListed:
			w.add("%s. Nothing is routed to %s, and its messages wait; to take it out for good, run RESET CLUSTER(%s) ACTION(FORCEREMOVE) QMID('%s') on a full repository",
				block, block.Name, quoteForMQSC(s.Cluster), block.QMID)
		default:
			w.add("%s. Until then, or until it is stopped, its calls are refused", block)
		}
	}
	for _, address := range slices.Sorted(maps.Keys(refusals)) {
		// Every member that follows a full repository's block gives the same reason, and once is enough.
		_, why, _ := strings.Cut(refusals[address], ": ")
		if !slices.ContainsFunc(*w, func(line string) bool { return strings.Contains(line, why) }) {
			w.add("%s", refusals[address])
		}
	}
}

// BlockOf returns why nothing is routed to the member with that QMID or, failing that, that cluster receiver.
func (r *Repository) BlockOf(qmid, channel string) (Block, bool) {
	now := r.tracker.current().admissions
	for _, member := range r.view.allMembers() {
		block := now.blockOf(member.QMID)
		if block != nil && (member.QMID == qmid || slices.Contains(decode[memberRecord](member.Member.Data).channels(), channel)) {
			return *block, true
		}
	}
	return Block{}, false
}

// ReportedBlock returns another full repository's block on a name, or nil. The QMID does not matter, since a certificate
// proves only the name. The result must not be modified.
func (r *Repository) ReportedBlock(name string) *Block {
	return findBlock(r.tracker.current().admissions.reported, "", name)
}

// IsUp reports that a member is in the cluster's gossip, and is not blocked.
func (r *Repository) IsUp(qmid string) bool { return r.tracker.current().peers[qmid].Up }
