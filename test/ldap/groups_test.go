//go:build ldap

package ldap

import (
	"fmt"
	"testing"

	goldap "github.com/go-ldap/ldap/v3"
)

func TestEachWayToRecordMembership(t *testing.T) {
	s := newSite(t)
	s.slapd.addUser("deep")
	team := s.slapd.addGroup(groupDN("team"), userDN("deep"))
	division := s.slapd.addGroup(groupDN("division"), team)
	s.slapd.set(team, "member", userDN("deep"), division) // That makes a cycle.
	s.slapd.set(groupDN("mq-apps"), "member", userDN("shop"), userDN("till"), division)
	s.slapd.set(groupDN("sales"), "member", userDN("shop"), team)
	s.start(nil)
	for _, membership := range []string{"", `"member_of"`} {
		s.reload(block{"membership": membership})
		s.expectPuts(map[string]string{"shop": accepted, "till": noRight, "deep": inNoGroup})
		s.reload(block{"membership": membership, "nested_groups": "true"})
		s.expectPuts(map[string]string{"shop": accepted, "till": noRight, "deep": accepted})
	}

	posix := s.slapd.add(groupDN("posix"), "objectClass=posixGroup", "gidNumber=1", "memberUid=eve")
	s.reload(block{"membership": `"member_name"`, "admin_groups": list(posix)})
	s.expectPuts(map[string]string{"EVE": accepted, "shop": inNoGroup})

	unique := s.slapd.add(groupDN("unique"), "objectClass=groupOfUniqueNames", "uniqueMember="+userDN("eve"))
	s.reload(block{"admin_groups": list(unique)})
	s.expectPuts(map[string]string{"eve": accepted})
}

func TestGroupsOfOneNameStayApart(t *testing.T) {
	s := newSite(t)
	branch := s.slapd.add("ou=branch,"+groups, "objectClass=organizationalUnit")
	s.slapd.addGroup("cn=mq-admins,"+branch, userDN("eve"))
	s.slapd.addGroup("cn="+goldap.EscapeDN(groupDN("mq-admins"))+","+branch, userDN("eve"))
	s.slapd.addGroup("cn=sales,"+people, userDN("till")) // It is outside group_base.
	s.start(nil)
	for _, membership := range []string{`"member_of"`, `"member"`} {
		s.reload(block{"membership": membership})
		s.expectPuts(map[string]string{"eve": inNoGroup, "ann": accepted, "till": noRight, "shop": accepted})
	}

	s.slapd.addGroup("cn=Sales,"+branch, userDN("till"))
	s.reload(nil)
	s.expectPuts(map[string]string{"till": noRight, "shop": noRight})
	s.AwaitLog("several LDAP groups have one name")
	s.MQSC("SET AUTHREC PROFILE(ORDERS) OBJTYPE(QUEUE) GROUP('" + groupDN("sales") + "') AUTHADD(PUT)")
	s.expectPuts(map[string]string{"till": noRight, "shop": accepted})
}

func TestTheLimitsOnGroups(t *testing.T) {
	s := newSite(t)
	must(t, s.slapd.asRoot(func(conn *goldap.Conn) error {
		add := func(cn, member string) {
			must(t, conn.Add(addRequest(groupDN(cn), "objectClass=groupOfNames", "member="+member)))
		}
		// With mq-admins, Ann is in 1,000 groups.
		for i := range 999 {
			add(fmt.Sprint("wide", i), userDN("Ann"))
		}
		add("deep1", userDN("shop"))
		for i := 2; i <= 16; i++ {
			add(fmt.Sprint("deep", i), groupDN(fmt.Sprint("deep", i-1)))
		}
		return nil
	}))
	s.start(block{"nested_groups": "true"})
	s.expectPuts(map[string]string{"ann": accepted, "shop": accepted})
	s.slapd.addGroup(groupDN("wide999"), userDN("Ann"))
	s.slapd.addGroup(groupDN("deep17"), groupDN("deep16"))
	for _, membership := range []string{`"member_of"`, `"member"`} {
		s.reload(block{"membership": membership, "nested_groups": "true"})
		s.expectPuts(map[string]string{"ann": wrong})
		s.expectPuts(map[string]string{"shop": wrong, "till": noRight})
	}
	s.AwaitLog("is in more than 1000 groups")
}

// slapd stands in for Active Directory here, with that product's attributes and a referral beside the users.
func TestActiveDirectory(t *testing.T) {
	s := newSite(t)
	const domainSID = "objectSid=\x01\x05\x00\x00\x00\x00\x00\x05\x15\x00\x00\x00*()\\\x02\x00\x00\x00\xff\x00\x00\x00"
	addUser := func(cn, account, category, group string) string {
		return s.slapd.add("cn="+goldap.EscapeDN(cn)+","+people, "objectClass=user", "objectCategory="+category, "userPassword="+password,
			"sAMAccountName="+account, "userPrincipalName="+account+"@corp.example.com", "userAccountControl=512", "primaryGroupID="+group, domainSID+"\x50\x04\x00\x00")
	}
	pat := addUser("Lee, Pat", "PLee", "person", "513")
	addUser("Guest", "guest", "person", "514")
	addUser("PC", "pc$", "computer", "513")
	domainUsers := s.slapd.add(groupDN("Domain Users"), "objectClass=group", domainSID+"\x01\x02\x00\x00")
	s.slapd.set(groupDN("mq-apps"), "member", domainUsers)
	s.slapd.add("ou=elsewhere,"+people, "objectClass=referral", "objectClass=extensibleObject", "ref="+s.slapd.startTLS()+"/"+people)
	s.start(block{"active_directory": "true", "domain": `"CORP"`, "recheck": `"100ms"`})

	const asPat = "PRINCIPAL('ldap:PLee')"
	s.expectPuts(map[string]string{"plee": asPat, "plee@corp.example.com": asPat, `corp\plee`: asPat, `OTHER\plee`: wrong, "pc$": wrong, "guest": inNoGroup})
	conn := s.connect("plee")
	s.slapd.set(pat, "userAccountControl", "514")
	s.awaitEnd(conn)
	s.expectPuts(map[string]string{"plee": wrong})
}
