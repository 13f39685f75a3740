package portmux

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
)

// ExtraPort is an additional TCP port whose streams reach the services of a Mux. It takes no datagrams.
type ExtraPort struct {
	stop  context.CancelFunc
	tasks sync.WaitGroup
}

// ListenAlso serves address ("host:port") as well, until the result or the Mux is closed. If the socket breaks
// first, broken is called on a goroutine of its own.
func (m *Mux) ListenAlso(address string, broken func(error)) (*ExtraPort, error) {
	socket, err := net.Listen("tcp", address)
	switch {
	case errors.Is(err, errAddressInUse):
		return nil, fmt.Errorf("cannot listen on %s: the port is in use; stop the program that has it, or choose another port", address)
	case errors.Is(err, os.ErrPermission):
		return nil, fmt.Errorf("cannot listen on %s: this user may not bind the port; choose one above 1023", address)
	case err != nil:
		return nil, fmt.Errorf("cannot listen on %s: give an address of this machine: %w", address, err)
	}
	ctx, stop := context.WithCancel(m.ctx)
	p := &ExtraPort{stop: stop}
	p.tasks.Go(func() {
		if err := m.acceptStreams(ctx, socket, &p.tasks); err != nil {
			go broken(err)
		}
	})
	p.tasks.Go(func() {
		<-ctx.Done()
		_ = socket.Close()
	})
	return p, nil
}

// Close frees the port. Connections already handed to a service stay open.
func (p *ExtraPort) Close() {
	p.stop()
	p.tasks.Wait()
}
