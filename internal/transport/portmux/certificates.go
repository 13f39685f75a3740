package portmux

import "github.com/ferrymq/ferry/internal/transport/certs"

// Certificates returns the port's certificates, or nil without TLS.
func (m *Mux) Certificates() *certs.Store { return m.certs }
