package config

import (
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

func (r *reader) readTLS(block *hclsyntax.Block) {
	files := &certs.Files{Directory: r.resolve("tls")}
	r.file.TLS = files
	r.readSettings(block.Type, block.Body, map[string]setter{
		"directory": r.pathSetter(&files.Directory), "ca": r.pathSetter(&files.CA), "certificate": r.pathSetter(&files.Certificate),
		"key": r.pathSetter(&files.Key), "gossip_keys": r.pathSetter(&files.GossipKeys),
	}, nil)
}

// checkTLS refuses, once every block has been read, a channel that asks for TLS in a file without it.
func (r *reader) checkTLS() {
	const fault = "SSLCIPH and SSLPEER are refused while TLS is off, since messages would travel in the clear: add a tls block"
	if r.file.TLS != nil {
		return
	}
	for _, o := range r.file.Objects("") {
		if object.TLSCipher.Of(o.Definition)+object.TLSPeer.Of(o.Definition) != "" {
			r.failf(o.At, fault)
		}
	}
	for _, command := range r.file.Commands {
		for _, p := range command.Settings {
			if (p.Keyword == object.TLSCipher.Keyword() || p.Keyword == object.TLSPeer.Keyword()) && strings.TrimSpace(strings.Join(p.Values, "")) != "" {
				r.failf(command.At, fault)
			}
		}
	}
}
