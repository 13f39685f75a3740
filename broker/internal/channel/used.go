package channel

import "strings"

// HasReceived reports whether a receiving channel is connected, or may ever have committed a batch.
func (m *Manager) HasReceived(name string) bool {
	checkpoints, err := m.sequences.received.All()
	for key := range checkpoints {
		if strings.HasPrefix(key, name+" ") {
			return true
		}
	}
	return err != nil || len(m.receivers.of(name)) > 0
}
