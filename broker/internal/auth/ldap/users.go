package ldap

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	goldap "github.com/go-ldap/ldap/v3"

	"github.com/ferrymq/ferry/broker/internal/auth"
)

// user is what the directory says of a user.
type user struct {
	dn, name string
	// passwordSet changes with the password, if the directory records that.
	passwordSet string
	groups      []string
}

// stateAttributes are where Active Directory, OpenLDAP and 389 Directory Server record an account's state. A server
// ignores those that it does not know.
var stateAttributes = []string{"userAccountControl", "accountExpires", "pwdLastSet", "objectSid", "primaryGroupID", "pwdAccountLockedTime", "pwdChangedTime", "nsAccountLock"}

// userAttributes are all that is read of a user's entry.
func (d *directory) userAttributes() []string {
	attributes := append([]string{d.Users.NameAttribute}, stateAttributes...)
	for _, search := range []*GroupSearch{&d.Groups, d.scriptGroups} {
		if search != nil && search.Method == ByMemberOf {
			attributes = append(attributes, search.MembershipAttributes...)
		}
	}
	return attributes
}

// findUser returns the one entry that a login name, or a DN within the base, stands for. No denial repeats the text,
// since people type passwords in its place.
func (d *directory) findUser(c *connection, typed string) (*goldap.Entry, error) {
	if IsWithin(typed, d.Users.Base) {
		return d.readUser(c, typed)
	}
	if domain, name, found := strings.Cut(typed, `\`); found && d.Domain != "" && strings.EqualFold(domain, d.Domain) {
		typed = name
	}
	entries, err := c.search(d.Users.Base, having(d.Users.Filter, d.Users.LoginAttributes, typed), 1, d.userAttributes()...)
	switch {
	case errors.Is(err, errTooMany):
		return nil, auth.Denial(fmt.Sprintf("several entries under %q have that %s, so none of them can log in by it", d.Users.Base, strings.Join(d.Users.LoginAttributes, " or ")))
	case err != nil:
		return nil, err
	case len(entries) == 0:
		return nil, auth.Denial(fmt.Sprintf("no entry under %q matches %s and has that %s", d.Users.Base, d.Users.Filter, strings.Join(d.Users.LoginAttributes, " or ")))
	}
	return entries[0], nil
}

// probe makes a login's searches for a user who need not exist.
func (d *directory) probe(c *connection) error {
	const name = "ferry-probe"
	if _, err := d.findUser(c, name); !hasAnswered(err) {
		return err
	}
	_, err := d.groupsOf(c, &goldap.Entry{DN: "cn=" + name + "," + d.Users.Base}, name)
	return err
}

func (d *directory) readUser(c *connection, dn string) (*goldap.Entry, error) {
	entry, err := c.read(dn, d.Users.Filter, d.userAttributes()...)
	if err == nil && entry == nil {
		return nil, auth.Denial("the entry does not exist, or does not match " + d.Users.Filter)
	}
	return entry, err
}

// describeUser reads the rest of what a login needs, and denies a user who is disabled or has no name of its own.
func (d *directory) describeUser(c *connection, entry *goldap.Entry) (user, error) {
	u := user{
		dn: entry.DN, name: nameOf(entry, d.Users.NameAttribute),
		passwordSet: entry.GetEqualFoldAttributeValue("pwdLastSet") + entry.GetEqualFoldAttributeValue("pwdChangedTime"),
	}
	if isDisabled(entry, time.Now()) {
		return u, auth.Denial(fmt.Sprintf("the account %q is disabled or has expired", u.dn))
	} else if u.name == "" {
		return u, auth.Denial(fmt.Sprintf("the entry %q has no %s that the service account can read, and so no name", u.dn, d.Users.NameAttribute))
	}
	holders, err := c.search(d.Users.Base, having(d.Users.Filter, []string{d.Users.NameAttribute}, u.name), 1, d.Users.NameAttribute)
	switch {
	case errors.Is(err, errTooMany):
		return u, auth.Denial(fmt.Sprintf("the entry %q shares its %s with another, and they would be one user: give each its own", u.dn, d.Users.NameAttribute))
	case err != nil:
		return u, err
	case len(holders) == 0:
		return u, auth.Denial(fmt.Sprintf("a search by %s does not find the entry %q, so its name may not be its own: take names from an attribute that can be searched", d.Users.NameAttribute, u.dn))
	}
	u.groups, err = d.groupsOf(c, entry, u.name)
	return u, err
}

// nameOf chooses one value of an attribute, in whatever order the server lists them: the one in the entry's DN, or else the lowest.
func nameOf(entry *goldap.Entry, attribute string) string {
	values := entry.GetEqualFoldAttributeValues(attribute)
	if len(values) == 0 {
		return ""
	}
	if dn, err := goldap.ParseDN(entry.DN); err == nil && len(dn.RDNs) > 0 {
		for _, part := range dn.RDNs[0].Attributes {
			if i := slices.IndexFunc(values, func(v string) bool { return strings.EqualFold(v, part.Value) }); i >= 0 {
				return values[i]
			}
		}
	}
	return slices.Min(values)
}

// isDisabled reports whether an administrator has disabled the account, or it has expired. A lockout after wrong
// passwords does not count, since anybody could end a user's connections by causing one.
func isDisabled(entry *goldap.Entry, now time.Time) bool {
	const (
		accountDisable = 2
		lockedForGood  = "000001010000Z"
		// Active Directory counts tenths of a microsecond from 1601. Zero means never.
		ticksPerSecond, secondsTo1970 = 10_000_000, 11_644_473_600
	)
	control, _ := strconv.ParseInt(entry.GetEqualFoldAttributeValue("userAccountControl"), 10, 64)
	expires, _ := strconv.ParseInt(entry.GetEqualFoldAttributeValue("accountExpires"), 10, 64)
	return control&accountDisable != 0 || expires > 0 && expires/ticksPerSecond-secondsTo1970 <= now.Unix() ||
		entry.GetEqualFoldAttributeValue("pwdAccountLockedTime") == lockedForGood ||
		strings.EqualFold(entry.GetEqualFoldAttributeValue("nsAccountLock"), "true")
}
