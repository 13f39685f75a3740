package client

import (
	"encoding/base64"
	"errors"
	"net/http"
	"sync"
)

const (
	// LoginWantedHeader, in the refusal of a relayed request, names the queue manager that wants a login of its own.
	LoginWantedHeader = "Ferry-Login-Wanted"
	// MemberLoginHeader gives such a login: that queue manager's name, a blank, and a value as for Authorization.
	MemberLoginHeader = "Ferry-Member-Login"
)

// MemberLogin supplies logins for the queue managers to which calls are relayed.
type MemberLogin interface {
	// LoginFor returns a login that the relay passes only to the named queue manager. A blank password leaves the call refused.
	LoginFor(member string) (Credentials, error)
}

// memberLogins holds the logins that Config.MemberLogin has given, as values of MemberLoginHeader by member.
type memberLogins struct{ byMember sync.Map }

func (l *memberLogins) addTo(req *http.Request) {
	for _, login := range l.byMember.Range {
		req.Header.Add(MemberLoginHeader, login.(string)) //nolint:forcetypeassert // Only strings are stored.
	}
}

// withMemberLogin calls send. If the member to which the request was relayed wants a login, it gets one and calls send again.
func (c *Client) withMemberLogin(base string, send func() ([]byte, error)) ([]byte, error) {
	answer, err := send()
	member := memberWantingLogin(err)
	if member == "" || c.config.MemberLogin == nil || !c.endpoints.acceptsSecrets(base) {
		return answer, err
	}
	login, failure := c.config.MemberLogin.LoginFor(member)
	if failure != nil || login.Password == "" {
		return nil, errors.Join(err, failure)
	}
	c.memberLogins.byMember.Store(member, member+" Basic "+base64.StdEncoding.EncodeToString([]byte(login.Username+":"+login.Password)))
	if answer, err = send(); memberWantingLogin(err) == member {
		c.memberLogins.byMember.Delete(member)
	}
	return answer, err
}

func memberWantingLogin(err error) string {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused.loginWantedBy
	}
	return ""
}
