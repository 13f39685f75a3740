package balance

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Qpid JMS tries any address in its list, and stops reconnecting for good when one refuses its login. So a client is not
// told of a member that says it would do that.

const (
	// admissionTimeout is how long a new connection waits for the other members' answers.
	admissionTimeout = 500 * time.Millisecond
	maxAdmissions    = 4096
)

// refusers has the QMID of each member that was asked about a login, with true if it would refuse it.
type refusers map[string]bool

// admissions remembers the members' answers for each login. It is emptied as a whole, when it is old or full.
type admissions struct {
	byLogin map[string]refusers
	expires time.Time
}

// admitting returns the cluster's other members, except those that would refuse the login.
func (b *Balancer) admitting(cluster string, login auth.Prospect) []member {
	members := slices.Clone((*b.members.Load())[cluster])
	encoded, _ := json.Marshal(login) // It is sent as JSON too.
	key := cluster + " " + string(encoded)

	b.mu.Lock()
	if now := time.Now(); now.After(b.admissions.expires) || len(b.admissions.byLogin) >= maxAdmissions {
		b.admissions = admissions{make(map[string]refusers), now.Add(refusalTime)}
	}
	answers := b.admissions.byLogin[key]
	b.mu.Unlock()

	if slices.ContainsFunc(members, func(m member) bool { _, asked := answers[m.QMID]; return !asked }) {
		answers = b.askAbout(login, members)
		b.mu.Lock()
		b.admissions.byLogin[key] = answers
		b.mu.Unlock()
	}
	return slices.DeleteFunc(members, func(m member) bool { return answers[m.QMID] })
}

// askAbout takes a member that does not answer to admit the login, since the client may need it later.
func (b *Balancer) askAbout(login auth.Prospect, members []member) refusers {
	ctx, cancel := context.WithTimeout(b.tasks.Context(), admissionTimeout)
	defer cancel()
	replies := b.ask(ctx, members, func(member) request { return request{Login: &login} })
	answers := make(refusers, len(members))
	for _, m := range members {
		answers[m.QMID] = replies[m.QMID].Unauthorized
	}
	return answers
}

func (b *Balancer) wouldRefuse(login auth.Prospect) bool {
	_, err := b.Auth.WouldAdmit(b.Door, login)
	return errors.Is(err, reason.NotAuthorized)
}
