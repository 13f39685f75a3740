//go:build ldap

package ldap

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/test/ferrytest"
)

// authInfo returns a command as scripts for IBM MQ have it. changes replace the attributes of the same keywords.
func (s *site) authInfo(changes string) string {
	command := fmt.Sprintf("DEFINE AUTHINFO(USE.LDAP) AUTHTYPE(IDPWLDAP) ADOPTCTX(YES) CHCKCLNT(required) CHCKLOCL(optional) FAILDLAY(0) CONNAME('%s') SECCOMM(yes) "+
		"LDAPUSER('%s') LDAPPWD('%s') BASEDNU('%s') CLASSUSR(inetOrgPerson) USRFIELD(mail) SHORTUSR(uid) "+
		"AUTHORMD(SEARCHGRP) BASEDNG('%s') CLASSGRP(groupOfNames) GRPFIELD(cn) FINDGRP(member) NESTGRP(no) REPLACE ",
		ferrytest.ConnName(s.slapd.tlsPort), serviceAccount, strings.ReplaceAll(servicePassword, "'", "''"), people, groups)
	for _, keyword := range regexp.MustCompile(`[A-Z]+\(`).FindAllString(changes, -1) {
		command = regexp.MustCompile(` `+regexp.QuoteMeta(keyword)+`(('[^']*')+\)|\S*)`).ReplaceAllString(command, "")
	}
	return command + changes
}

var scripted = block{"allow_authinfo": "true", "user_base": "", "bind_dn": "", "bind_password": ""}

func TestAScriptSaysHowTheDirectoryIsSearched(t *testing.T) {
	s := newSite(t)
	dir := s.Configure(s.file(scripted) + `mqsc = ["ldap.mqsc"]` + "\n")
	must(t, os.WriteFile(filepath.Join(dir, "ldap.mqsc"), []byte(s.authInfo("")+"\nALTER QMGR CONNAUTH(USE.LDAP)\nREFRESH SECURITY TYPE(CONNAUTH)\n"), 0o600))
	s.Start()
	s.expectPuts(map[string]string{"shop@example.com": accepted, "ann@example.com": accepted, "shop": wrong})
	s.as("shop@example.com").MustRun("order", "put", "ORDERS")
	conn := s.connect("shop@example.com")
	s.MustRun("", "reload")
	s.MQSC("ALTER AUTHINFO(USE.LDAP) DESCR('the directory')")
	must(t, s.send(conn))

	s.MQSC("ALTER AUTHINFO(USE.LDAP) USRFIELD(' ')")
	s.awaitEnd(conn)
	s.expectPuts(map[string]string{"shop@example.com": wrong, "shop": accepted})

	s.slapd.set(groupDN("sales"), "member", s.slapd.addGroup(groupDN("team"), userDN("till")))
	s.slapd.add("cn=sales,"+people, "objectClass=posixGroup", "gidNumber=1", "memberUid=shop")
	for _, step := range []struct{ change, shop, till string }{
		{"NESTGRP(YES)", noRight, accepted},
		{"AUTHORMD(SEARCHUSR) FINDGRP(memberOf)", noRight, accepted},
		{"NESTGRP(NO)", noRight, noRight},
		{"AUTHORMD(SRCHGRPSN) FINDGRP(memberUid) CLASSGRP(posixGroup) BASEDNG('" + people + "')", accepted, noRight},
		{"GRPFIELD(gidNumber)", noRight, noRight},
		{"CLASSUSR(account)", wrong, wrong},
		{"CLASSUSR(' ') LDAPPWD('stale secret')", unavailable, unavailable},
	} {
		s.MQSC("ALTER AUTHINFO(USE.LDAP) " + step.change)
		s.expectPuts(map[string]string{"shop": step.shop, "till": step.till})
	}

	reloaded, _ := s.Run("", "reload")
	status, _ := s.Run("", "status", "--json")
	refusal, _ := s.Run(s.authInfo("SECCOMM(NO)"), "mqsc")
	for place, text := range map[string]string{
		"the log": s.Log(), "the audit log": s.auditLog(), "the dump": s.MustRun("", "dump"), "status": status, "a reload": reloaded, "a refusal": refusal,
		"a display": s.MQSC("DISPLAY AUTHINFO(*) ALL"), "an echo": s.MustRun(s.authInfo(""), "mqsc"),
	} {
		if strings.Contains(text, "'s secret") || strings.Contains(text, "stale secret") {
			t.Errorf("%s shows LDAPPWD", place)
		}
	}
}

func TestOnlyTheFileGivesRolesAndServers(t *testing.T) {
	s := newSite(t).start(nil)
	const cure = "allow_authinfo = true"
	s.Expect(s.authInfo(""), "mqsc", 10, cure)
	s.MQSC("DEFINE AUTHINFO('SYSTEM.DEFAULT.AUTHINFO.IDPWLDAP') AUTHTYPE(IDPWLDAP) SECCOMM(NO) AUTHORMD(OS) REPLACE")
	s.Expect("ALTER QMGR CONNAUTH('SYSTEM.DEFAULT.AUTHINFO.IDPWLDAP')", "mqsc", 10, cure)

	s.reload(block{"allow_authinfo": "true", "no_role_groups": list(s.slapd.addGroup(groupDN("operators"), s.slapd.addUser("olga")))})
	s.Expect("ALTER QMGR CONNAUTH('SYSTEM.DEFAULT.AUTHINFO.IDPWLDAP')", "mqsc", 10, "CONNAME is blank")
	for change, cause := range map[string]string{
		"CONNAME('" + ferrytest.ConnName(s.slapd.plainPort) + "')": "add it to the servers of the ldap block",
		"LDAPUSER('cn=a') LDAPPWD('********')":                     "masked",
		"SECCOMM(NO)":                                              "use SECCOMM(YES)",
		"USRFIELD('uid=*)(cn')":                                    "is not the name of an LDAP attribute",
	} {
		s.Expect(s.authInfo(change), "mqsc", 10, cause)
	}

	// By this search, eve is a member of mq-admins.
	s.slapd.set(groupDN("mq-admins"), "owner", userDN("eve"), userDN("till"))
	s.MQSC(s.authInfo("FINDGRP(owner) USRFIELD(uid)") + "\nALTER QMGR CONNAUTH(USE.LDAP)")
	s.expectPuts(map[string]string{"eve": inNoGroup, "till": noRight, "shop": noRight, "ann": accepted})

	s.Expect("SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('olga') AUTHADD(CONNECT)", "mqsc", 0, "PRINCIPAL('ldap:NAME')")
	s.MQSC("SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('ldap:olga') AUTHADD(CONNECT)\nSET AUTHREC PROFILE(USE.LDAP) OBJTYPE(AUTHINFO) PRINCIPAL('ldap:olga') AUTHADD(ALLADM)")
	s.as("olga").Expect("ALTER AUTHINFO(USE.LDAP) FINDGRP(member)", "mqsc", 10, "may not say how the LDAP directory is searched")

	// Without the permission, the stored object is left unused, and the node still starts.
	s.Stop()
	s.Configure(s.file(nil))
	s.Start()
	s.expectPuts(map[string]string{"shop": accepted})
}

func TestCHCKCLNTAndADOPTCTX(t *testing.T) {
	s := newSite(t)
	hash, err := broker.HashPassword(password)
	must(t, err)
	s.Configure(s.file(scripted) + "user \"local\" {\n role = \"application\"\n groups = [\"sales\"]\n password = " + quoted(hash) + "\n}\n")
	s.Start().MQSC(s.authInfo("USRFIELD(uid)") + "\nALTER QMGR CONNAUTH(USE.LDAP)")
	own := s.ca.Issue(certs.Request{Name: "local"})
	byCertificate := s.As(ferrytest.Login{Certificate: own.Certificate, Key: own.Key})
	byCertificate.Expect("order", "put ORDERS", 1, "CHCKCLNT(REQUIRED)")
	s.expectPuts(map[string]string{"local": accepted, "till": noRight})

	s.MQSC("ALTER AUTHINFO(USE.LDAP) CHCKCLNT(OPTIONAL) ADOPTCTX(NO)\nALTER CHANNEL(SYSTEM.DEF.SVRCONN) CHLTYPE(SVRCONN) MCAUSER('local')")
	byCertificate.MustRun("order", "put", "ORDERS")
	s.expectPuts(map[string]string{"till": accepted})
}
