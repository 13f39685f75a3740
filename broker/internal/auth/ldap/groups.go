package ldap

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	goldap "github.com/go-ldap/ldap/v3"
	"golang.org/x/sync/errgroup"

	"github.com/ferrymq/ferry/broker/internal/auth"
)

// Limits on a user's groups. docs/ldap.md states them.
const (
	maxGroups  = 1000
	maxNesting = 16
)

const (
	valuesPerFilter = 100
	parallelReads   = 16
)

// groupsOf returns, in order, every name by which a role, a grant or a record may refer to the user's groups.
//
// The groups that have roles are found by the file's search alone. An AUTHINFO object's search could make any entry
// look like a group of the user's, so what it says of those is ignored.
func (d *directory) groupsOf(c *connection, entry *goldap.Entry, name string) (names []string, err error) {
	search := &d.Groups
	groups, err := d.findGroups(c, search, entry, name)
	if err != nil {
		return nil, err
	}
	var roles []string
	for _, group := range groups {
		if normal, _ := NormalDN(group.DN); slices.Contains(d.RoleGroups, normal) {
			roles = append(roles, normal)
		}
	}
	if d.scriptGroups != nil {
		search = d.scriptGroups
		if groups, err = d.findGroups(c, search, entry, name); err != nil {
			return nil, err
		}
	}
	if names, err = d.shortNames(c, search, groups); err != nil {
		return nil, err
	}
	for _, group := range groups {
		if normal, err := NormalDN(group.DN); err == nil {
			names = append(names, group.DN, normal)
		}
	}
	names = append(slices.DeleteFunc(names, func(name string) bool { return slices.Contains(d.RoleGroups, name) }), roles...)
	slices.Sort(names)
	return slices.Compact(names), nil
}

// findGroups returns the entries of a user's groups. It goes up one level at a time, and visits each group once, so a cycle ends.
func (d *directory) findGroups(c *connection, search *GroupSearch, entry *goldap.Entry, name string) (groups []*goldap.Entry, err error) {
	level, err := d.directGroups(c, search, entry, name)
	seen := make(map[string]bool)
	for depth := 1; err == nil; depth++ {
		level = slices.DeleteFunc(level, func(group *goldap.Entry) bool {
			again := seen[group.DN]
			seen[group.DN] = true
			return again
		})
		groups = append(groups, level...)
		switch {
		case len(groups) > maxGroups:
			err = errTooMany
		case len(level) == 0 || !search.Nested:
			return groups, nil
		case depth > maxNesting:
			return nil, auth.Denial(fmt.Sprintf("the groups of %q are nested more than %d deep: flatten them, or turn nested groups off", entry.DN, maxNesting))
		default:
			level, err = search.parents(c, level)
		}
	}
	if errors.Is(err, errTooMany) {
		err = auth.Denial(fmt.Sprintf("%q is in more than %d groups, or more than the server returns at once: narrow the base or the filter of groups", entry.DN, maxGroups))
	}
	return nil, err
}

func (d *directory) directGroups(c *connection, search *GroupSearch, entry *goldap.Entry, name string) (groups []*goldap.Entry, err error) {
	if search.Method == ByMemberName {
		return search.having(c, search.MembershipAttributes, []string{name})
	}
	groups, err = search.parents(c, []*goldap.Entry{entry})
	if sid := primaryGroupSID(entry); err == nil && d.ActiveDirectory && sid != "" {
		primary, err := search.having(c, []string{"objectSid"}, []string{sid})
		return append(groups, primary...), err
	}
	return groups, err
}

// primaryGroupSID returns the binary identifier of an Active Directory user's primary group, which neither member nor
// memberOf shows. It is the user's own, with the group's number as its last part.
func primaryGroupSID(entry *goldap.Entry) string {
	const header, part = 8, 4
	sid := entry.GetEqualFoldRawAttributeValue("objectSid")
	number, err := strconv.ParseUint(entry.GetEqualFoldAttributeValue("primaryGroupID"), 10, 32)
	if err != nil || len(sid) < header+part {
		return ""
	}
	return string(binary.LittleEndian.AppendUint32(slices.Clone(sid[:len(sid)-part]), uint32(number)))
}

// parents returns the groups that the entries are direct members of.
func (g *GroupSearch) parents(c *connection, members []*goldap.Entry) ([]*goldap.Entry, error) {
	var dns []string
	if g.Method != ByMemberOf {
		for _, member := range members {
			dns = append(dns, member.DN)
		}
		return g.having(c, g.MembershipAttributes, dns)
	}
	for _, member := range members {
		// Active Directory renames an attribute that it has cut short.
		if slices.ContainsFunc(member.Attributes, func(a *goldap.EntryAttribute) bool { return strings.Contains(a.Name, ";range=") }) {
			return nil, errTooMany
		}
		for _, attribute := range g.MembershipAttributes {
			dns = append(dns, member.GetEqualFoldAttributeValues(attribute)...)
		}
	}
	slices.Sort(dns)
	return g.readAll(c, slices.DeleteFunc(slices.Compact(dns), func(dn string) bool { return !IsWithin(dn, g.Base) }))
}

// attributes are all that is read of a group's entry. Its list of members may be huge, and is never read.
func (g *GroupSearch) attributes() []string {
	if g.Method == ByMemberOf {
		return append([]string{g.NameAttribute}, g.MembershipAttributes...)
	}
	return []string{g.NameAttribute}
}

// having returns the groups that have any of the values in any of the attributes. It may repeat one.
func (g *GroupSearch) having(c *connection, attributes, values []string) (groups []*goldap.Entry, err error) {
	for some := range slices.Chunk(values, valuesPerFilter) {
		found, err := c.search(g.Base, having(g.Filter, attributes, some...), maxGroups, g.attributes()...)
		if err != nil {
			return nil, err
		}
		groups = append(groups, found...)
	}
	return groups, nil
}

// readAll returns those of the entries that are groups.
func (g *GroupSearch) readAll(c *connection, dns []string) ([]*goldap.Entry, error) {
	if len(dns) > maxGroups {
		return nil, errTooMany
	}
	groups := make([]*goldap.Entry, len(dns))
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for i, dn := range dns {
		reads.Go(func() (err error) {
			groups[i], err = c.read(dn, g.Filter, g.attributes()...)
			return err
		})
	}
	err := reads.Wait()
	return slices.DeleteFunc(groups, func(group *goldap.Entry) bool { return group == nil }), err
}

// shortNames returns the groups' short names. It leaves out a name that a search does not show to be one group's
// alone, and one that could be taken for a DN, so that no group gets what is granted to another.
func (d *directory) shortNames(c *connection, search *GroupSearch, groups []*goldap.Entry) (names []string, err error) {
	for _, group := range groups {
		if name := nameOf(group, search.NameAttribute); name != "" && !strings.Contains(name, "=") {
			names = append(names, name)
		}
	}
	namesakes, err := search.having(c, []string{search.NameAttribute}, names)
	if errors.Is(err, errTooMany) {
		return nil, auth.Denial(fmt.Sprintf("too many groups under %q share their %s: narrow the base or the filter of groups", search.Base, search.NameAttribute))
	} else if err != nil {
		return nil, err
	}
	holders, shared := make(map[string]string), make(map[string]bool)
	for _, group := range namesakes {
		for _, name := range group.GetEqualFoldAttributeValues(search.NameAttribute) {
			name = strings.ToLower(name)
			if holder, held := holders[name]; held && holder != group.DN {
				shared[name] = true
				d.warnOfSharedName(name, holder, group.DN)
			}
			holders[name] = group.DN
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		name = strings.ToLower(name)
		return shared[name] || holders[name] == ""
	}), nil
}

func (d *directory) warnOfSharedName(name, dn, otherDN string) {
	if warned, _ := d.sharedNames.ContainsOrAdd(name, struct{}{}); !warned {
		d.logger.Warn("several LDAP groups have one name, so what is granted to that name applies to none of them",
			"name", name, "group", dn, "other", otherDN, "cure", "name the group by its DN")
	}
}
