package ldap

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	goldap "github.com/go-ldap/ldap/v3"
)

// connection is a TLS connection to one server, bound as the service account.
type connection struct {
	ldap    *goldap.Conn
	socket  net.Conn
	account Account
}

// connect returns a connection that fails once ctx ends.
func connect(ctx context.Context, server Server, files TLSFiles, account Account) (*connection, error) {
	config, err := files.Load()
	if err != nil {
		return nil, err
	}
	config.ServerName = server.Host
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", server.address())
	if err != nil {
		return nil, err
	}
	// The library takes no context, but each of its calls returns when the socket is closed.
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	c := &connection{socket: socket, account: account}
	if err := c.secure(ctx, server, config); err != nil {
		c.close()
		return nil, fmt.Errorf("no TLS connection, so no password was sent: %w", err)
	}
	if err := c.bindAccount(); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *connection) secure(ctx context.Context, server Server, config *tls.Config) error {
	if server.StartTLS {
		c.ldap = goldap.NewConn(c.socket, false)
		c.ldap.Start()
		return c.ldap.StartTLS(config)
	}
	secured := tls.Client(c.socket, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		return err
	}
	c.ldap = goldap.NewConn(secured, true)
	c.ldap.Start()
	return nil
}

// close closes the socket first, so that it never waits for the server.
func (c *connection) close() {
	_ = c.socket.Close()
	if c.ldap != nil {
		_ = c.ldap.Close()
	}
}

func (c *connection) bindAccount() error {
	if c.account.DN == "" {
		return c.ldap.UnauthenticatedBind("")
	}
	err := c.ldap.Bind(c.account.DN, c.account.Password)
	if err != nil && isAnswer(err) {
		return fmt.Errorf("the service account %q was refused, so check its name and password: %w", c.account.DN, err)
	}
	return err
}

// checkPassword binds as the entry. refusal is the server's reason, if it has answered no. After a success the
// connection is the service account's again.
func (c *connection) checkPassword(dn, password string) (refusal, err error) {
	if err := c.ldap.Bind(dn, password); err != nil && isAnswer(err) {
		return err, nil
	} else if err != nil {
		return nil, err
	}
	return nil, c.bindAccount()
}

// isAnswer reports whether err is the answer of a server that works, which its replicas would give too.
func isAnswer(err error) bool {
	result, ok := errors.AsType[*goldap.Error](err)
	return ok && result.ResultCode < goldap.ErrorNetwork && !goldap.IsErrorAnyOf(result,
		goldap.LDAPResultBusy, goldap.LDAPResultUnavailable, goldap.LDAPResultTimeLimitExceeded, goldap.LDAPResultOther)
}

// errTooMany says that more entries match than the search's limit, or than the server's.
var errTooMany = errors.New("too many entries match")

// search returns at most limit entries at or below base. It follows no alias and no referral, since those may lead out
// of base, or to a server that the file does not name.
func (c *connection) search(base, filter string, limit int, attributes ...string) ([]*goldap.Entry, error) {
	entries, err := c.searchScope(goldap.ScopeWholeSubtree, base, filter, limit, attributes)
	if errors.Is(err, goldap.ErrSizeLimitExceeded) || goldap.IsErrorWithCode(err, goldap.LDAPResultSizeLimitExceeded) {
		return nil, errTooMany
	} else if err != nil {
		return nil, fmt.Errorf("cannot search %q: %w", base, err)
	}
	return entries, nil
}

// read returns an entry, or nil if it is missing or does not match the filter.
func (c *connection) read(dn, filter string, attributes ...string) (*goldap.Entry, error) {
	entries, err := c.searchScope(goldap.ScopeBaseObject, dn, filter, 1, attributes)
	if goldap.IsErrorAnyOf(err, goldap.LDAPResultNoSuchObject, goldap.LDAPResultInvalidDNSyntax, goldap.LDAPResultReferral) {
		return nil, nil
	} else if err != nil || len(entries) == 0 {
		return nil, err
	}
	return entries[0], nil
}

func (c *connection) searchScope(scope int, base, filter string, limit int, attributes []string) ([]*goldap.Entry, error) {
	result, err := c.ldap.Search(&goldap.SearchRequest{
		BaseDN: base, Scope: scope, DerefAliases: goldap.NeverDerefAliases, Filter: filter, Attributes: attributes,
		SizeLimit: limit, EnforceSizeLimit: true,
	})
	if err != nil {
		return nil, err
	}
	return result.Entries, nil
}

// having returns a filter for the entries that match filter, and have any of the values in any of the attributes. It is
// the only place where a value enters a filter.
func having(filter string, attributes []string, values ...string) string {
	var terms strings.Builder
	for _, attribute := range attributes {
		for _, value := range values {
			terms.WriteString("(" + attribute + "=" + goldap.EscapeFilter(value) + ")")
		}
	}
	return "(&" + filter + "(|" + terms.String() + "))"
}
