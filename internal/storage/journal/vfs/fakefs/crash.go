package fakefs

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// AfterKill returns a copy of the file system as a new process finds it when this one is
// killed now: nothing is lost, and what was not synced is still at risk. The copy has no
// locks, open files or hook; f carries on unchanged.
func (f *FS) AfterKill() *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	copies := map[*inode]*inode{}
	copyOf := func(n *inode) *inode {
		if copies[n] == nil {
			copies[n] = &inode{data: slices.Clone(n.data), durable: slices.Clone(n.durable), unsynced: slices.Clone(n.unsynced)}
		}
		return copies[n]
	}
	after := New()
	after.capacity = f.capacity
	for path, n := range f.names {
		after.names[path] = copyOf(n)
	}
	for path, n := range f.durable {
		after.durable[path] = copyOf(n)
	}
	for _, c := range f.unsynced {
		after.unsynced = append(after.unsynced, nameChange{c.from, c.to, copyOf(c.node)})
	}
	return after
}

// AfterPowerLoss is like AfterKill, but of what was not synced a part chosen by seed
// survives: any of the changes to names, and any pieces of the writes, in any order.
// Seed 0 keeps none of it.
func (f *FS) AfterPowerLoss(seed uint64) *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	rng := rand.New(rand.NewPCG(seed, 0))
	names := maps.Clone(f.durable)
	for _, c := range f.unsynced {
		if seed != 0 && rng.IntN(2) == 0 {
			c.applyTo(names)
		}
	}
	after := New()
	after.capacity = f.capacity
	for _, path := range slices.Sorted(maps.Keys(names)) {
		data := slices.Clone(names[path].durable)
		if seed != 0 {
			for _, w := range survivors(names[path].unsynced, rng) {
				data = w.applyTo(data)
			}
		}
		after.SetFile(path, data)
	}
	return after
}

// survivors loses some writes, keeps some, and tears the rest at arbitrary bytes.
func survivors(writes []write, rng *rand.Rand) []write {
	var kept []write
	for _, w := range writes {
		switch rng.IntN(4) {
		case 0:
		case 1:
			kept = append(kept, w)
		default:
			for at := 0; at < len(w.data); {
				n := 1 + rng.IntN(len(w.data)-at)
				if rng.IntN(2) == 0 {
					kept = append(kept, write{w.offset + int64(at), w.data[at : at+n]})
				}
				at += n
			}
		}
	}
	rng.Shuffle(len(kept), func(a, b int) { kept[a], kept[b] = kept[b], kept[a] })
	return kept
}
