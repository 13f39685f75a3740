package broker

import (
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

func (b *Broker) openMux(config Config) (err error) {
	b.mux, err = portmux.ListenTLS(config.Listen, b.certs, config.Logger.Named("port"))
	return err
}

// restrict applies what a file says about OS users and secrets.
func (b *Broker) restrict(file *config.File) {
	b.osUsers.Allow(file.OSUsers)
	b.secrets.Add(file.Allowed.Withheld)
}
