package auth

import (
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// authInfo returns the object that CONNAUTH names. If it is missing, or of a type that Ferry lacks, passwords are required.
func (a *Authority) authInfo() object.Definition {
	name := object.ConnectionAuth.Of(a.qm.Catalog.QMgrDefinition())
	def, _ := a.qm.Catalog.Definition(object.AuthInfos, name)
	if name != "" && object.AuthType.Of(def) != "IDPWOS" {
		return object.CheckClient.With(object.New(object.AuthInfo, name), "REQUIRED")
	}
	return def
}

func (a *Authority) failureDelay() time.Duration {
	const least = 250 * time.Millisecond // It hides how the secret was checked.
	if a.qm == nil {
		return least
	}
	return max(time.Duration(object.FailureDelay.Of(a.authInfo()))*time.Second, least)
}
