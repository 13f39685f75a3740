package auth

import (
	"errors"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/osuser"
)

// admitOSUser takes the place of a login on a node without users. Its error is no LoginError, since no credentials would help.
func (a *Authority) admitOSUser(door Door, peer *osuser.Peer) error {
	refusal, refused := errors.AsType[*osuser.Refusal](a.osUsers.Admit(peer))
	if !refused {
		return nil
	} else if refusal.Temporary() {
		return reason.Errorf(reason.QMgrNotAvailable, "cannot check the caller's OS user at present (%v): try again", refusal.Unknown)
	}
	who, cure := refusal.Error(), "give its configuration file "+refusal.Cure()+", or else user blocks so that applications log in"
	a.logRefusal("connection blocked", door.Name+who, "door", door.Name, "caller", who, "rule", "os_users", "cure", cure)
	return reason.Errorf(reason.NotAuthorized, "this queue manager has no users, so it serves only its own OS user, root and those in os_users, "+
		"and the caller is %s; to allow it, %s", who, cure)
}
