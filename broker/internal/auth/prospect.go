package auth

import (
	"net/netip"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

// Prospect describes an admitted application to another queue manager, which can then say whether it would admit the
// application too. It holds no secret, and logs nobody in.
type Prospect struct {
	Subscriber
	Claimed     string          `json:"claimed,omitempty"` // The user name that it sent.
	BySecret    bool            `json:"bySecret,omitempty"`
	Address     netip.Addr      `json:"address"`
	TLSVersion  uint16          `json:"tlsVersion,omitempty"`
	Certificate *certs.Identity `json:"certificate,omitempty"`
}

func (a Admission) Prospect() Prospect {
	c := a.caller
	return Prospect{*a.Principal.Subscriber(), c.User, a.bySecret, c.Address, c.TLSVersion, c.Certificate}
}

// WouldAdmit is Admit for a prospect, whose credentials it takes to be right. The principal is only for further checks.
func (a *Authority) WouldAdmit(door Door, p Prospect) (_ *Principal, err error) {
	file, ac := a.policy.Load(), new(account)
	switch {
	case !file.HasUsers():
	case p.Provider != "":
		ac, err = a.vouchedAccount(file, p.Provider, Identity{Name: strings.TrimPrefix(p.Login, p.Provider+":"), Groups: p.Groups})
	case file.byName[p.Login] != nil:
		ac = file.accountOf(file.byName[p.Login])
	default:
		err = reason.Errorf(reason.NotAuthorized, "the configuration file has no user %q: add the user", p.Login)
	}
	if err != nil {
		return nil, err
	}
	admission, err := a.admit(ac, Caller{Door: door, Address: p.Address, Certificate: p.Certificate, TLSVersion: p.TLSVersion, User: p.Claimed}, p.BySecret)
	return admission.Principal, err
}
