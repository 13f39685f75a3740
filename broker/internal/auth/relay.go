package auth

import (
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

// AdmitRelayed admits a request that another queue manager relays for a user, which is trusted only over TLS. A question
// is the partner's own, and gets a reader's rights.
func (a *Authority) AdmitRelayed(partner *certs.Identity, user string, isQuestion bool) (Admission, error) {
	file := a.policy.Load()
	switch {
	case len(file.Users) == 0:
		return Admission{Principal: System, validity: file.validities[""].Context}, nil
	case partner == nil:
		return Admission{}, reason.Errorf(reason.NotAuthorized, "%s has users and no tls block, so it cannot trust what is relayed: give the members tls blocks, or use its own HTTP address", a.qm.Name())
	case isQuestion:
		return Admission{Principal: &Principal{authority: a, Name: partner.Name, From: "queue manager " + partner.Name, role: Reader}}, nil
	case file.byName[user] == nil:
		a.logRefusal("not authorized", partner.Name+user, "user", user, "from", "queue manager "+partner.Name, "cure", "add a user block to the configuration file")
		return Admission{}, reason.Errorf(reason.NotAuthorized, "%s has no user %s: add one to its configuration file", a.qm.Name(), object.Quote(user))
	}
	p := a.PrincipalFor(user, "queue manager "+partner.Name)
	return Admission{Principal: p, validity: file.validities[user].Context}, p.Check(Connect, QMgr, "")
}
