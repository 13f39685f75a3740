package cluster

import (
	"iter"

	"github.com/ferrymq/ferry/repository"
)

// Sightings describes each cluster's members. wanted gives, by QMID, the names of those to describe even if they have gone.
func (m *Manager) Sightings(wanted func(cluster string) map[string]string) iter.Seq2[string, []repository.Sighting] {
	return func(yield func(string, []repository.Sighting) bool) {
		for _, ms := range m.clusters.all() {
			if ms.repository != nil && !yield(ms.name, ms.repository.Sightings(wanted(ms.name))) {
				return
			}
		}
	}
}
