package channel

import (
	"net/netip"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
)

// CheckRoom says why a door's channel would refuse one more client from a host now.
func (m *Manager) CheckRoom(door auth.Door, host netip.Addr) error {
	in := &Instance{Client: Client{Door: door, End: func(error) {}}, set: &m.clients, host: host, started: time.Now(), left: make(chan struct{})}
	defer in.Leave()
	_, err := m.tryJoin(in)
	return err
}
