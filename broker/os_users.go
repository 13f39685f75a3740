package broker

import (
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/internal/transport/osuser"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// openMux binds the port between queue managers. Users do not log in there, so without TLS it checks OS users even if
// the file has users.
func (b *Broker) openMux(c Config) (err error) {
	if !c.Insecure {
		b.osUsers = osuser.NewGate(c.file.OSUsers)
	}
	if b.certs != nil {
		b.mux, err = portmux.ListenTLS(c.Listen, b.certs, c.Logger.Named("port"))
	} else {
		b.mux, err = portmux.ListenLocal(c.Listen, b.osUsers, c.Logger.Named("port"))
	}
	return err
}

// restrict applies what a reloaded file says about OS users and secrets.
func (b *Broker) restrict(file *config.File) {
	if withdrawn := b.osUsers.Allow(file.OSUsers); withdrawn {
		b.mux.RenewDatagramKey()
	}
	b.secrets.Add(file.Allowed.Withheld)
}
