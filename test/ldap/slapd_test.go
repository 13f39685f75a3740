//go:build ldap

package ldap

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	goldap "github.com/go-ldap/ldap/v3"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/test/checkout"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

const (
	suffix          = "dc=example,dc=com"
	people          = "ou=people," + suffix
	groups          = "ou=groups," + suffix
	serviceAccount  = "cn=ferry," + suffix
	servicePassword = "the service's secret"
)

// slapdConf takes a name with an empty password for an anonymous bind, as Active Directory does, and lets only the
// service account read. Its own attributes are those of Active Directory that Ferry reads.
const slapdConf = `include TOOLS/etc/ldap/schema/core.schema
include TOOLS/etc/ldap/schema/cosine.schema
include TOOLS/etc/ldap/schema/inetorgperson.schema
include TOOLS/etc/ldap/schema/nis.schema
attributetype (1.1.1 NAME 'sAMAccountName' SUP name)
attributetype (1.1.2 NAME 'userPrincipalName' SUP name)
attributetype (1.1.3 NAME 'objectCategory' SUP name)
attributetype (1.1.4 NAME 'userAccountControl' SUP name)
attributetype (1.1.5 NAME 'primaryGroupID' SUP name)
attributetype (1.1.6 NAME 'objectSid' EQUALITY octetStringMatch SYNTAX 1.3.6.1.4.1.1466.115.121.1.40)
objectclass (1.1.7 NAME 'user' SUP top STRUCTURAL MUST cn MAY (userPassword $ sAMAccountName $ userPrincipalName $ objectCategory $ userAccountControl $ primaryGroupID $ objectSid))
objectclass (1.1.8 NAME 'group' SUP top STRUCTURAL MUST cn MAY (member $ objectSid))
modulepath TOOLS/usr/lib/ldap
moduleload back_mdb
moduleload memberof
moduleload ppolicy
allow bind_anon_dn
sizelimit unlimited
TLSCACertificateFile %q
TLSCertificateFile %q
TLSCertificateKeyFile %q
%s
database mdb
dbnosync
directory %q
suffix "dc=example,dc=com"
rootdn "cn=root,dc=example,dc=com"
rootpw root
overlay memberof
overlay ppolicy
ppolicy_default "cn=policy,dc=example,dc=com"
access to attrs=userPassword by anonymous auth by * none
access to * by dn.exact="cn=ferry,dc=example,dc=com" read by anonymous auth by * none
`

// slapd is a real OpenLDAP server on loopback.
type slapd struct {
	t                  *testing.T
	dir                string
	tls                certs.Files
	plainPort, tlsPort int
	cmd                *exec.Cmd
}

// startSlapd starts a server whose certificate is from ca. settings are further lines of slapd.conf.
func startSlapd(t *testing.T, ca *ferrytest.CertAuthority, settings string) *slapd {
	s := &slapd{t: t, dir: t.TempDir(), plainPort: ferrytest.FreePort(t), tlsPort: ferrytest.FreePort(t)}
	s.tls = ca.Issue(certs.Request{Name: fmt.Sprint("LDAP", s.tlsPort), QMgr: true})
	conf := fmt.Sprintf(strings.ReplaceAll(slapdConf, "TOOLS", checkout.Path(".tools/ldap")), s.tls.CA, s.tls.Certificate, s.tls.Key, settings, s.dir)
	must(t, os.WriteFile(filepath.Join(s.dir, "slapd.conf"), []byte(conf), 0o600))
	t.Cleanup(s.stop)
	s.start()
	s.add(suffix, "objectClass=domain")
	s.add("cn=policy,"+suffix, "objectClass=device", "objectClass=pwdPolicy", "pwdAttribute=userPassword", "pwdLockout=TRUE", "pwdMaxAge=86400")
	s.add(serviceAccount, "objectClass=person", "sn=ferry", "userPassword="+servicePassword)
	s.add(people, "objectClass=organizationalUnit")
	s.add(groups, "objectClass=organizationalUnit")
	return s
}

func (s *slapd) ldaps() string    { return "ldaps://" + ferrytest.Loopback(s.tlsPort) }
func (s *slapd) startTLS() string { return "ldap://" + ferrytest.Loopback(s.plainPort) }

func (s *slapd) start() {
	tools := checkout.Path(".tools/ldap")
	libraries, err := filepath.Glob(tools + "/usr/lib/*-linux-*")
	if err != nil || len(libraries) == 0 {
		s.t.Fatal("run `make test-ldap`, which installs slapd")
	}
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must(s.t, err)
	defer log.Close()
	s.cmd = exec.CommandContext(s.t.Context(), tools+"/usr/sbin/slapd", "-f", filepath.Join(s.dir, "slapd.conf"), "-d", "stats", "-h", s.ldaps()+" "+s.startTLS())
	s.cmd.Env, s.cmd.Stderr = append(os.Environ(), "LD_LIBRARY_PATH="+libraries[0]), log
	must(s.t, s.cmd.Start())
	testwait.Until(s.t, func() error {
		if err := s.asRoot(func(*goldap.Conn) error { return nil }); err != nil {
			return fmt.Errorf("%w; slapd's log: %.2000s", err, s.log())
		}
		return nil
	})
}

func (s *slapd) stop() {
	if s.cmd != nil {
		_ = s.cmd.Process.Kill() // The test's end may have killed it.
		_ = s.cmd.Wait()
		s.cmd = nil
	}
}

// hang freezes the server. The kernel goes on accepting its connections.
func (s *slapd) hang() (resume func()) {
	process := s.cmd.Process
	must(s.t, process.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(process.Pid, nil, syscall.WUNTRACED, nil)
	must(s.t, err)
	return func() { must(s.t, process.Signal(syscall.SIGCONT)) }
}

// log has a line for each operation, written before the answer is sent.
func (s *slapd) log() string {
	log, err := os.ReadFile(filepath.Join(s.dir, "log"))
	must(s.t, err)
	return string(log)
}

// binds counts the attempts to bind as an entry.
func (s *slapd) binds(dn string) int {
	return strings.Count(s.log(), fmt.Sprintf("BIND dn=%q method=", dn))
}

func (s *slapd) asRoot(work func(*goldap.Conn) error) error {
	config, err := client.LoadTLS(s.tls.CA, s.tls.Certificate, s.tls.Key)
	must(s.t, err)
	conn, err := goldap.DialURL(s.ldaps(), goldap.DialWithTLSConfig(config))
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.Bind("cn=root,"+suffix, "root"); err != nil {
		return err
	}
	return work(conn)
}

// addRequest takes each value as NAME=VALUE.
func addRequest(dn string, values ...string) *goldap.AddRequest {
	byName := make(map[string][]string)
	for _, pair := range values {
		name, value, _ := strings.Cut(pair, "=")
		byName[name] = append(byName[name], value)
	}
	request := goldap.NewAddRequest(dn, nil)
	for name, all := range byName {
		request.Attribute(name, all)
	}
	return request
}

func (s *slapd) add(dn string, values ...string) string {
	s.t.Helper()
	must(s.t, s.asRoot(func(conn *goldap.Conn) error { return conn.Add(addRequest(dn, values...)) }))
	return dn
}

// set replaces the values of an attribute.
func (s *slapd) set(dn, attribute string, values ...string) {
	s.t.Helper()
	request := goldap.NewModifyRequest(dn, nil)
	request.Replace(attribute, values)
	must(s.t, s.asRoot(func(conn *goldap.Conn) error { return conn.Modify(request) }))
}

func (s *slapd) remove(dn string) {
	s.t.Helper()
	must(s.t, s.asRoot(func(conn *goldap.Conn) error { return conn.Del(goldap.NewDelRequest(dn, nil)) }))
}

func userDN(uid string) string { return "uid=" + goldap.EscapeDN(uid) + "," + people }
func groupDN(cn string) string { return "cn=" + cn + "," + groups }

// addUser adds a user whose password is the constant one.
func (s *slapd) addUser(uid string, values ...string) string {
	s.t.Helper()
	return s.add(userDN(uid), append(values, "objectClass=inetOrgPerson", "cn="+uid, "sn="+uid, "userPassword="+password)...)
}

// addGroup adds a group. The class needs a member, so every group also has the service account.
func (s *slapd) addGroup(dn string, members ...string) string {
	s.t.Helper()
	values := []string{"objectClass=groupOfNames", "member=" + serviceAccount}
	for _, member := range members {
		values = append(values, "member="+member)
	}
	return s.add(dn, values...)
}

// addCompany adds the administrator Ann, the applications shop and till, the reader rob, and eve, who is in no group.
// Only shop is in sales.
func (s *slapd) addCompany() *slapd {
	s.addGroup(groupDN("mq-admins"), s.addUser("Ann", "mail=ann@example.com"))
	s.addGroup(groupDN("mq-apps"), s.addUser("shop", "mail=shop@example.com"), s.addUser("till"))
	s.addGroup(groupDN("mq-readers"), s.addUser("rob"))
	s.addGroup(groupDN("sales"), userDN("shop"))
	s.addUser("eve")
	return s
}
