package auth

import (
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// checkDefinition refuses a definition that needs TLS, or a full repository's certificate, if the node lacks it.
func (a *Authority) checkDefinition(before, after object.Definition) error {
	asks := func(def object.Definition) string { return object.TLSCipher.Of(def) + object.TLSPeer.Of(def) }
	repository := func(def object.Definition) string { return object.Repos.Of(def) + object.ReposNamelist.Of(def) }
	switch {
	case a.certs == nil && asks(after) != "" && asks(after) != asks(before) && after.Type() != object.ClientChannel:
		return reason.Errorf(reason.NotSupported, "SSLCIPH and SSLPEER are refused while TLS is off, since messages would travel in the clear: give the configuration file a tls block")
	case a.certs != nil && !a.certs.Identity().Full && repository(after) != "" && repository(after) != repository(before):
		return reason.Errorf(reason.NotAuthorized, "the certificate of %[1]s does not let it be a full repository: make another with `ferry tls node %[1]s --full`", a.qm.Name())
	}
	return nil
}

// refusedValues reports the stored values that promise what Ferry does not do, such as SSLFIPS(YES).
func (a *Authority) refusedValues() []string {
	if a.qm == nil {
		return nil
	}
	return a.qm.Catalog.RefusedValues()
}
