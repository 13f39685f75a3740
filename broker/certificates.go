package broker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/internal/wake"
)

// certificatePoll is how often the files of TLS are read again.
const certificatePoll = 2 * time.Second

// openCertificates returns nil without a tls block.
func (c Config) openCertificates() (*certs.Store, error) {
	file := c.fileOrEmpty()
	if file.TLS == nil {
		return nil, nil
	}
	store, err := certs.Open(*file.TLS, c.Name)
	if err != nil {
		return nil, fmt.Errorf("%s: the tls block: %w", file.Path, err)
	}
	if def := file.Objects(c.Name); !store.Identity().Full && slices.ContainsFunc(def, func(o config.Object) bool { return object.Repos.Of(o.Definition) != "" }) {
		return nil, fmt.Errorf("%s makes %s a full repository, and its certificate does not allow that: make another with `ferry tls node %[2]s --full`", file.Path, c.Name)
	}
	return store, nil
}

// isSecured reports whether every client must log in over TLS, and so whether it may listen beyond loopback.
func (c Config) isSecured() bool {
	file := c.fileOrEmpty()
	return file.TLS != nil && len(file.Policy.Users) > 0
}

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

// scheme adds the s of a URL's scheme if there is TLS.
func (b *Broker) scheme(plain string) string {
	if b.certs != nil {
		return plain + "s://"
	}
	return plain + "://"
}
