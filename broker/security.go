package broker

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/storage/rotate"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

// certificatePoll is how often the files of TLS are read again.
const certificatePoll = 2 * time.Second

// HashPassword returns what a user block holds for a password, which may have up to 72 bytes.
func HashPassword(password string) (string, error) { return auth.HashPassword(password) }

// NewToken returns a token for a client, and the hash that a user block holds for it.
func NewToken() (token, hash string) {
	token = auth.NewToken()
	return token, auth.HashToken(token)
}

// openCertificates returns nil without a tls block.
func (c Config) openCertificates() (*certs.Store, error) {
	file := c.fileOrNone()
	if file.TLS == nil {
		return nil, nil
	}
	store, err := certs.Open(*file.TLS, c.Name)
	if err != nil {
		return nil, fmt.Errorf("%s: the tls block: %w", file.Path, err)
	}
	if def := file.Objects(c.Name); !store.Own().Full && slices.ContainsFunc(def, func(o config.Object) bool { return object.Repos.Of(o.Definition) != "" }) {
		return nil, fmt.Errorf("%s makes %s a full repository, and its certificate does not allow that: make another with `ferry tls node %[2]s --full`", file.Path, c.Name)
	}
	return store, nil
}

// isSecured reports whether strangers are kept out, and so whether it may listen beyond loopback.
func (c Config) isSecured() bool {
	file := c.fileOrNone()
	return file.TLS != nil && len(file.Policy.Users) > 0
}

func (b *Broker) loadCertificates() (err error) {
	b.certs, err = b.config.openCertificates()
	if b.certs == nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() { b.watchCertificates(ctx) })
	b.closers.add(func() {
		cancel()
		watching.Wait()
	})
	return nil
}

// watchCertificates complains only of a fault that lasts, since a certificate and its key are not replaced at one moment.
func (b *Broker) watchCertificates(ctx context.Context) {
	logger, fault, times := b.config.Logger.Named("tls"), "", 0
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(certificatePoll):
		}
		switch changed, err := b.certs.Reload(); {
		case err == nil:
			fault = ""
			if changed {
				logger.Info("reloaded the certificates and gossip keys", "expires", b.certs.Own().Expires.Format(time.DateOnly), "gossip_keys", len(b.certs.GossipKeys()))
			}
		case err.Error() != fault:
			fault, times = err.Error(), 1
		default:
			times++
			if times == 2 {
				logger.Error("the old certificates stay in use", "error", err)
			}
		}
	}
}

func (b *Broker) openAuditLog() error {
	file := &rotate.File{Path: filepath.Join(b.config.DataDir, "audit.log"), MaxSize: 32 << 20, Keep: 10}
	b.audit, b.closers = auth.NewAuditLog(file), append(b.closers, file.Close)
	return nil
}

func (b *Broker) authConfig() auth.Config {
	return auth.Config{Policy: Config{file: b.file}.fileOrNone().Policy, Certs: b.certs, Logger: b.config.Logger.Named("security"), Audit: b.audit}
}

func (t *tenure) openAuthority() (err error) {
	config := t.authConfig()
	config.QMgr = t.qm
	t.auth, err = auth.Open(config)
	return err
}

// scheme adds the s of a URL's scheme if there is TLS.
func (b *Broker) scheme(plain string) string {
	if b.certs != nil {
		return plain + "s://"
	}
	return plain + "://"
}
