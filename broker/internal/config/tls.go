package config

import (
	"errors"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

func (r *reader) readTLS(block *hclsyntax.Block) {
	s := &certs.Settings{Files: certs.Files{Directory: r.resolve("tls")}}
	r.file.TLS = s
	r.readSettings(block.Type, block.Body, map[string]setter{
		"directory": r.pathSetter(&s.Directory), "ca": r.pathSetter(&s.CA), "certificate": r.pathSetter(&s.Certificate),
		"key": r.pathSetter(&s.Key), "gossip_keys": r.pathSetter(&s.GossipKeys),
		"revocation_lists":  convertingSetter(&s.RevocationLists, func(path string) (string, error) { return r.resolve(path), nil }),
		"dropped_hosts":     convertingSetter(&s.DroppedHosts, certs.NormalHost),
		"queue_managers":    patternSetter(&s.Subjects.QMgrs, certs.CheckQMgrPattern),
		"full_repositories": patternSetter(&s.Subjects.Fulls, certs.CheckQMgrPattern),
		"users":             patternSetter(&s.Subjects.Users, certs.CheckUserPattern),
	}, nil)
}

func convertingSetter(list *[]string, convert func(string) (string, error)) setter {
	return func(v value) error {
		for _, text := range v.texts {
			converted, err := convert(text)
			if err != nil {
				return err
			}
			*list = append(*list, converted)
		}
		return nil
	}
}

// patternSetter refuses an empty list, which reads as "nobody" and would mean the default.
func patternSetter(patterns *[]string, check func(string) error) setter {
	return func(v value) error {
		if len(v.texts) == 0 {
			return errors.New("give at least one pattern, or leave the setting out")
		}
		return listSetter(patterns, check)(v)
	}
}

// checkTLS refuses, once every block has been read, a channel that asks for TLS in a file without it.
// A client channel only describes a connection to another queue manager.
func (r *reader) checkTLS() {
	const fault = "SSLCIPH and SSLPEER are refused while TLS is off, since messages would travel in the clear: add a tls block"
	if r.file.TLS != nil {
		return
	}
	for _, o := range r.file.Objects("") {
		if object.TLSCipher.Of(o.Definition)+object.TLSPeer.Of(o.Definition) != "" && o.Definition.Type() != object.ClientChannel {
			r.failf(o.At, fault)
		}
	}
	for _, command := range r.file.Commands {
		if command.Option("CHLTYPE") == string(object.ClientConn) {
			continue
		}
		for _, p := range command.Settings {
			if (p.Keyword == object.TLSCipher.Keyword() || p.Keyword == object.TLSPeer.Keyword()) && strings.TrimSpace(strings.Join(p.Values, "")) != "" {
				r.failf(command.At, fault)
			}
		}
	}
}
