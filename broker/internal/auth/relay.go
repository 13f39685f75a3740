package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

// Relay is another queue manager that passes a request to this one.
type Relay struct {
	// Name is its certificate's or, without TLS, the one that it gives. An older release without TLS gives none.
	Name        string
	Address     netip.Addr
	Certificate *certs.Identity // Nil without TLS.
	// MemberOf lists the clusters that it shares with this node, and FullIn those that list it as a full repository.
	MemberOf, FullIn []string
	Blocked          string   // Why one of this node's clusters keeps it out, if one does.
	Channels         []string // Those on which it sends to this node.
	// IsOlder says that it runs a release that neither names its channel nor passes on a login.
	IsOlder bool
}

// Origin describes the relay for the logs.
func (r Relay) Origin() string {
	switch {
	case r.Certificate != nil:
		return "queue manager " + r.Name
	case r.Name != "":
		return fmt.Sprintf("queue manager %s at %s", r.Name, r.Address)
	}
	return "a queue manager at " + r.Address.String()
}

// Audience says which queue managers may make a request in their own name, for no user.
type Audience int

const (
	NoQMgrs            Audience = iota // It is administration, which needs a user.
	Members                            // Those that share a cluster with this node.
	MembersAndPartners                 // Those too that have a channel to it.
)

// Relayed is a request that another queue manager has passed on.
type Relayed struct {
	Relay    Relay
	Audience Audience
	Cluster  string // The cluster that it is about, if any. The members of other clusters are not in its audience.
	User     string // Who the relay says has logged in there.
	Proof    Proof
}

// LoginWantedError refuses a relayed request that a login to this node could make succeed. It is no LoginError, since
// the caller's login at the relay still holds.
type LoginWantedError struct{ error }

func (e LoginWantedError) Unwrap() error { return e.error }

// AdmitRelayed admits a request that another queue manager relays. The rules of that queue manager's channel apply to
// every request. A question that it may ask for itself gets a reader's rights. Anything else is done for a user, who
// must log in here unless this node takes the relay's word.
func (a *Authority) AdmitRelayed(ctx context.Context, r Relayed) (Admission, error) {
	file, from := a.policy.Load(), r.Relay.Origin()
	link, err := a.admitRelay(r.Relay, r.Cluster)
	if err != nil {
		return Admission{}, err
	}
	if file.HasUsers() && r.Relay.Certificate == nil {
		return Admission{}, reason.Errorf(reason.NotAuthorized, "%s has users and no tls block, so it cannot trust what is relayed: give the members tls blocks, or use its own HTTP address", a.qm.Name())
	}
	if r.Audience >= Members && link.isMember || r.Audience == MembersAndPartners && link.isPartner {
		return Admission{Principal: &Principal{authority: a, Name: r.Relay.Name, From: from, role: Reader}}, nil
	}
	if !file.HasUsers() {
		return a.admitWithoutUsers(file, r.Relay, link)
	}
	ac, err := a.relayedAccount(ctx, file, r, file.takesWordOf(r.Relay.Certificate, link.isFull))
	if err != nil {
		return Admission{}, err
	}
	if err := a.checkRelayedUser(r.Relay, ac.name); err != nil {
		return Admission{}, err
	}
	admission := a.admissionOf(ac, from)
	return admission, admission.Principal.Check(Connect, QMgr, "")
}

// takesWordOf reports whether the holder of a certificate may say who a user is. listedAsFull is what the directory says of it.
func (p Policy) takesWordOf(holder *certs.Identity, listedAsFull bool) bool {
	return holder != nil && (holder.Full && listedAsFull || slices.Contains(p.RemoteAdminFrom, holder.Name))
}

// admitWithoutUsers gives a relay that is not trusted no more authority than its channel has.
func (a *Authority) admitWithoutUsers(file *policy, relay Relay, link relayLink) (Admission, error) {
	// Without TLS a queue manager is what it says it is, here as on its channels.
	holder := cmp.Or(relay.Certificate, &certs.Identity{Name: relay.Name, Full: true})
	admission := Admission{Principal: System, validity: file.validities[""].Context}
	switch {
	case file.takesWordOf(holder, link.isFull):
		return admission, nil
	case len(file.RemoteAdminFrom) > 0:
		cure := "add it to remote_admin_from, or use the HTTP address of " + a.qm.Name()
		a.logRefusal("not authorized", relay.Origin(), "from", relay.Origin(), "rule", "remote_admin_from", "cure", cure)
		return Admission{}, reason.Errorf(reason.NotAuthorized, "%s takes no administration from %s: %s", a.qm.Name(), relay.Origin(), cure)
	}
	admission.Principal = a.PrincipalFor(link.user, relay.Origin())
	return admission, admission.Principal.Check(Connect, QMgr, "")
}

// relayedAccount finds the user for whom a request is relayed.
func (a *Authority) relayedAccount(ctx context.Context, file *policy, r Relayed, trusted bool) (*account, error) {
	login := r.Proof.Given
	if login.Secret == "" && trusted && r.User != "" {
		return a.accountOnWord(file, r)
	} else if login.Secret == "" {
		login = a.offeredLogin(file, r)
	}
	if login.Secret == "" && trusted {
		return nil, a.wantLogin(fmt.Sprintf("%s has users, and nobody has logged in at %s", a.qm.Name(), r.Relay.Name), "")
	} else if login.Secret == "" {
		return nil, a.refuseWord(r)
	}
	ac, err := a.checkSecret(ctx, file, Caller{Door: Door{Name: r.Relay.Origin()}, Address: r.Relay.Address, User: login.User, Secret: login.Secret})
	if failure, failed := errors.AsType[LoginError](err); failed && !failure.Throttled {
		return nil, a.wantLogin("the password or token is not valid on "+a.qm.Name(), "")
	}
	return ac, err
}

// accountOnWord returns the account of the user whom a trusted relay names. This node's file still gives the role.
func (a *Authority) accountOnWord(file *policy, r Relayed) (*account, error) {
	if vouched := r.Proof.Provided; vouched != nil {
		return a.vouchedAccount(file, vouched.Provider, Identity{Name: vouched.Name, Groups: vouched.Groups})
	}
	if u := file.byName[r.User]; u != nil {
		return file.accountOf(u), nil
	}
	a.logRefusal("not authorized", r.Relay.Name+r.claimedUser(), "user", r.claimedUser(), "from", r.Relay.Origin(), "cure", "add a user block to the configuration file")
	return nil, a.wantLogin(fmt.Sprintf("%s has no user %s", a.qm.Name(), object.Quote(r.claimedUser())), "add the user to its configuration file")
}

func (a *Authority) refuseWord(r Relayed) error {
	self, name := a.qm.Name(), r.Relay.Name
	if r.Audience != NoQMgrs && r.User == "" {
		cure := "join it to a cluster of " + self
		if r.Cluster != "" {
			cure = "join it to the cluster that it asks about"
		}
		if r.Audience == MembersAndPartners {
			cure += ", or define the receiving end of its channel there"
		}
		a.logRefusal("not authorized", name+" asks", "from", r.Relay.Origin(), "to", "ask about this queue manager", "cure", cure)
		return a.wantLogin(fmt.Sprintf("%s answers no such question from %s", self, object.Quote(name)), cure)
	}
	cure := fmt.Sprintf("add %q to remote_admin_from in the configuration file of %s", name, self)
	a.logRefusal("not authorized", name+" relays", "user", r.claimedUser(), "from", r.Relay.Origin(), "to", "relay administration without a login", "cure", cure)
	cause := fmt.Sprintf("%s does not take the word of %s for who a user is, since that is not a full repository of its clusters", self, object.Quote(name))
	if r.Relay.IsOlder {
		return reason.Errorf(reason.NotAuthorized, "%s, and its release cannot pass on a login: upgrade it, send this through a full repository, or %s", cause, cure)
	}
	return a.wantLogin(cause, cure)
}

// wantLogin refuses a request with its cause and its cures, of which other may be blank.
func (a *Authority) wantLogin(cause, other string) error {
	return LoginWantedError{reason.Errorf(reason.NotAuthorized,
		"%s: give a login for %s, at the prompt or in FERRY_MEMBER_PASSWORD or FERRY_MEMBER_TOKEN, or %s",
		cause, a.qm.Name(), cmp.Or(other, "use its own HTTP address"))}
}

// claimedUser bounds the name, which is the relay's own text.
func (r Relayed) claimedUser() string { return r.User[:min(len(r.User), MaxNameLength)] }
