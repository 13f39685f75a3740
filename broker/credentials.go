package broker

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

// startCertificates loads the certificates, if there is a tls block, and keeps them current.
func (b *Broker) startCertificates(config Config) (err error) {
	node := config.certificateNode()
	node.IsRepository, node.Logger = b.mayBeRepository, config.Logger.Named("tls")
	if b.certs, err = config.openCertificatesOf(node); b.certs != nil {
		b.closers.run(b.certs.Watch)
	}
	return err
}

func (c Config) certificateNode() certs.Node {
	return certs.Node{Name: c.Name, Memory: filepath.Join(c.DataDir, "tls-in-use.pem")}
}

// openCertificates returns nil without a tls block.
func (c Config) openCertificates() (*certs.Store, error) {
	return c.openCertificatesOf(c.certificateNode())
}

func (c Config) openCertificatesOf(node certs.Node) (*certs.Store, error) {
	if c.file.TLS == nil {
		return nil, nil
	}
	store, err := node.Open(certificateSettings(c.file, c.Name))
	if err != nil {
		return nil, fmt.Errorf("%s: the tls block: %w", c.file.Path, c.file.WithoutSecrets(err))
	}
	return store, nil
}

// certificateSettings needs a file with a tls block.
func certificateSettings(file *config.File, qmgrName string) certs.Settings {
	settings := *file.TLS
	settings.MustBeFull = slices.ContainsFunc(file.Objects(qmgrName), func(o config.Object) bool { return isRepository(o.Definition) })
	return settings
}

func isRepository(def object.Definition) bool {
	return object.Repos.Of(def)+object.ReposNamelist.Of(def) != ""
}

// mayBeRepository is true on a standby, which does not have the definitions at hand.
func (b *Broker) mayBeRepository() bool {
	a := b.active.Load()
	return a == nil || isRepository(a.qm.Catalog.QMgrDefinition())
}

// isSecured reports whether every client must log in over TLS, and so whether it may listen beyond loopback.
func (c Config) isSecured() bool { return c.file.TLS != nil && c.file.Policy.HasUsers() }

// HashPassword returns what a user block holds for a password, which may have up to 72 bytes.
func HashPassword(password string) (string, error) { return auth.HashPassword(password) }

// NewToken returns a token for a client, and the hash that a user block holds for it.
func NewToken() (token, hash string) {
	token = auth.NewToken()
	return token, auth.HashToken(token)
}
