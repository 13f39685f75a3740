package broker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/internal/wake"
)

const certificatePoll = 2 * time.Second

// startCertificates loads the certificates, if there is a tls block, and keeps them current.
func (b *Broker) startCertificates(config Config) (err error) {
	if b.certs, err = config.openCertificates(); b.certs != nil {
		b.closers.run(func(ctx context.Context) { watchCertificates(ctx, b.certs, config.Logger.Named("tls")) })
	}
	return err
}

// openCertificates returns nil without a tls block.
func (c Config) openCertificates() (*certs.Store, error) {
	if c.file.TLS == nil {
		return nil, nil
	}
	store, err := certs.Open(*c.file.TLS, c.Name)
	if err != nil {
		return nil, fmt.Errorf("%s: the tls block: %w", c.file.Path, err)
	}
	isFull := slices.ContainsFunc(c.file.Objects(c.Name), func(o config.Object) bool { return object.Repos.Of(o.Definition) != "" })
	if isFull && !store.Identity().Full {
		return nil, fmt.Errorf("%s makes %s a full repository, and its certificate does not allow that: make another with `ferry tls node %[2]s --full`", c.file.Path, c.Name)
	}
	return store, nil
}

// isSecured reports whether every client must log in over TLS, and so whether it may listen beyond loopback.
func (c Config) isSecured() bool { return c.file.TLS != nil && len(c.file.Policy.Users) > 0 }

// watchCertificates reloads them when their files change. It logs an error only when it has met it twice in a row,
// since a certificate and its key are not replaced at one moment.
func watchCertificates(ctx context.Context, store *certs.Store, logger hclog.Logger) {
	lastError, times := "", 0
	for wake.Sleep(ctx, certificatePoll) {
		switch changed, err := store.Reload(); {
		case err == nil:
			lastError = ""
			if changed {
				logger.Info("reloaded the certificates and gossip keys", "expires", store.Identity().Expires.Format(time.DateOnly), "gossip_keys", len(store.GossipKeys()))
			}
		case err.Error() != lastError:
			lastError, times = err.Error(), 1
		default:
			times++
			if times == 2 {
				logger.Error("the old certificates stay in use", "error", err)
			}
		}
	}
}

// HashPassword returns what a user block holds for a password, which may have up to 72 bytes.
func HashPassword(password string) (string, error) { return auth.HashPassword(password) }

// NewToken returns a token for a client, and the hash that a user block holds for it.
func NewToken() (token, hash string) {
	token = auth.NewToken()
	return token, auth.HashToken(token)
}
