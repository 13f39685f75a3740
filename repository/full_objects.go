package repository

import (
	"maps"
	"slices"
)

// ObjectsOf returns what the directory has of one member, in order of name. It reports false unless this is a full repository
// that knows every member.
func (r *Repository) ObjectsOf(qmid string) (objects []Object, known bool) {
	snap := r.tracker.current()
	if snap.replica == nil || snap.ban != nil || !snap.listsEveryMember() {
		return nil, false
	}
	if owner := snap.replica.Owners[qmid]; owner != nil && !snap.admissions.blocks(qmid) {
		for _, name := range slices.Sorted(maps.Keys(owner.Objects)) {
			objects = append(objects, decode[Object](owner.Objects[name].Data))
		}
	}
	return objects, true
}
