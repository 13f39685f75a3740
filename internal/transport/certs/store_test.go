package certs

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestARenewalKeepsWhatItIsNotToldToDrop(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.issue(Request{Name: "QM1", QMgr: true, Full: true, Hosts: []string{"A.example", "192.0.2.1", "2001:db8::1"}})
	store := s.open("QM1")
	must(t, os.Remove(s.For("QM1").Certificate)) // As if it had been moved to its node.
	issued, err := Issue(s.Directory, Request{Name: "QM1", QMgr: true, Hosts: []string{"b.example"}, Lifetime: year})
	if err != nil || !issued.Kept.Full || !slices.Equal(issued.Kept.Hosts, []string{"a.example", "192.0.2.1", "2001:db8::1"}) {
		t.Fatalf("got %+v, %v", issued, err)
	}
	s.issue(Request{Name: "QM1", QMgr: true, DropFull: true, DropHosts: []string{"a.EXAMPLE", "2001:DB8:0::1"}})
	leaf := s.issue(Request{Name: "QM1", QMgr: true}).Leaf // The node misses the certificate that dropped them.
	must(t, reload(store))
	if got := hostsOf(leaf); store.Identity().Full || !slices.Equal(got, []string{"b.example", "localhost", "192.0.2.1", "127.0.0.1", "::1"}) {
		t.Errorf("got %q and %+v", got, store.Identity())
	}
	for host, want := range map[string]string{"c.example": "has only", "localhost": "loopback", "b.example:1414": "without a port"} {
		_, err := Issue(s.Directory, Request{Name: "QM1", QMgr: true, DropHosts: []string{host}})
		expectError(t, err, want)
	}
}

func TestANodeKeepsItsFilesIfNewOnesWouldLockItOut(t *testing.T) {
	t.Parallel()
	like := func(change func(*x509.Certificate)) func(*site) {
		return func(s *site) {
			s.sign(s.ca, "QM1", func(c *x509.Certificate) {
				c.Subject.OrganizationalUnit, c.DNSNames = []string{unitQMgr, unitFull}, append(c.DNSNames, "mq1.example")
				change(c)
			})
		}
	}
	for want, change := range map[string]func(*site){
		"be a full repository": like(func(c *x509.Certificate) { c.Subject.OrganizationalUnit = []string{unitQMgr} }),
		"lacks mq1.example":    like(func(c *x509.Certificate) { c.DNSNames = []string{"localhost"} }),
		"lacks 127.0.0.1,::1":  like(func(c *x509.Certificate) { c.IPAddresses = nil }),
		"expired on":           like(func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Hour) }),
		"not valid until":      like(func(c *x509.Certificate) { c.NotBefore = time.Now().Add(day) }),
		"both server and":      like(func(c *x509.Certificate) { c.ExtKeyUsage = c.ExtKeyUsage[1:] }),
		`it is for "QM2"`:      like(func(c *x509.Certificate) { c.Subject.CommonName = "QM2" }),
		"is revoked":           func(s *site) { s.issue(Request{Name: "QM1", QMgr: true}); s.revoke("QM1") },
		"not in the CA file":   func(s *site) { write(s.t, s.For("QM1").CA, encode(certificateBlock, newSite(s.t).ca.Raw)) },
		"cut off": func(s *site) {
			write(s.t, s.For("QM1").CA, append(read(s.t, s.For("QM1").CA), "-----BEGIN CERTIFICATE-----\nMII"...))
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.issue(Request{Name: "QM1", QMgr: true, Full: true, Hosts: []string{"mq1.example"}})
			store, err := Node{Name: "QM1", IsRepository: func() bool { return true }}.Open(s.Settings)
			must(t, err)
			before := store.Identity()
			change(s)
			expectError(t, reload(store), want)
			_, err = store.Use(s.Settings)
			expectError(t, err, want)
			expectWarning(t, store, want)
			if store.Identity() != before {
				t.Error("it was loaded")
			}
			if want == "lacks mq1.example" {
				s.DroppedHosts = []string{"mq1.example"}
				_, err = store.Use(s.Settings)
				expectError(t, err, "")
				expectWarning(t, store, "")
			}
		})
	}
}

func TestANodeStartsWithAPairOfWhichOnlyOneFileIsReplaced(t *testing.T) {
	t.Parallel()
	for _, left := range []string{"key", "certificate"} {
		s := newSite(t)
		s.sign(s.ca, "QM1", nil) // Its key file has no certificate, like the first release's.
		must(t, reload(s.open("QM1")))
		path := map[string]string{"key": s.For("QM1").Key, "certificate": s.For("QM1").Certificate}[left]
		old := read(t, path)
		s.issue(Request{Name: "QM1", QMgr: true})
		renewed := read(t, path)
		write(t, path, old)
		store := s.open("QM1")
		expectWarning(t, store, "not a matching")
		expectError(t, s.admits(t, store, s.issue(Request{Name: "ann"})), "")
		write(t, path, renewed)
		must(t, reload(store))
		expectWarning(t, store, "")
	}
}

func TestFilesAreReadAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	files := s.For("QM1")
	leaf := s.issue(Request{Name: "QM1", QMgr: true}).Leaf
	edited := func(text []byte) []byte {
		return append([]byte("\uFEFF"), bytes.ReplaceAll(bytes.TrimSpace(text), []byte("\n"), []byte(" \r\n"))...)
	}
	write(t, files.CA, append(edited(encode(certificateBlock, newSite(t).ca.Raw)), edited(read(t, files.CA))...))
	s.issue(Request{Name: "ann"}) // The authority is the file's second.
	write(t, files.Key, edited(read(t, files.Key)))
	write(t, files.Certificate, leaf.Raw)
	expectWarning(t, s.open("QM1"), "")
}

func TestExpiryIsAnnouncedAndThenNamed(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		soon := func(c *x509.Certificate) { c.NotAfter = time.Now().Add(40 * day) }
		leaf, root, middle := newSite(t), newSiteOf(t, "Root", soon), newSiteOf(t, "Root", nil)
		leaf.sign(leaf.ca, "QM1", soon)
		root.sign(root.ca, "QM1", nil)
		middle.sign(middle.ca.subordinate(t, "Middle", soon), "QM1", nil)
		stores := map[string]*Store{`of "QM1"`: leaf.open("QM1"), `authority "Root"`: root.open("QM1"), `authority "Middle"`: middle.open("QM1")}
		if issued, err := Issue(root.Directory, Request{Name: "ann", Lifetime: year}); err != nil || !issued.Shortened || !issued.Expires.Equal(root.ca.NotAfter) {
			t.Errorf("got %+v, %v", issued, err)
		}
		time.Sleep(10*day - time.Second)
		for _, store := range stores {
			expectWarning(t, store, "")
		}
		time.Sleep(2 * time.Second)
		for who, store := range stores {
			expectWarning(t, store, who+" expires on 2000-02-10")
		}
		time.Sleep(30 * day)
		for who, store := range stores {
			want, own := who+" expired on 2000-02-10", store.current.Load().own
			expectWarning(t, store, want)
			expectError(t, store.Explain(os.ErrClosed), want)
			_, err := own.verifyQMgr(own.presented, time.Now())
			expectError(t, err, want)
			_, err = RotateGossipKey(store.Files().Directory, AddKey)
			must(t, err)
			if reload(store) != nil || len(store.GossipKeys()) != 2 {
				t.Errorf("with an expired certificate %s, a new gossip key was not loaded", who)
			}
		}
		_, err := Issue(root.Directory, Request{Name: "ann", Lifetime: year})
		expectError(t, err, `"Root" expired`)
	})
}

func TestACompanysSignatureAloneGivesNoRole(t *testing.T) {
	t.Parallel()
	s := newSiteOf(t, "Company", nil)
	inUnit := func(unit string, usages int) func(*x509.Certificate) {
		return func(c *x509.Certificate) {
			c.Subject.OrganizationalUnit, c.ExtKeyUsage = []string{unit}, c.ExtKeyUsage[:usages]
		}
	}
	s.sign(s.ca, "QM1", nil)
	store := s.open("QM1")
	login := func(name string) error {
		return store.CheckLogin(Peer(new(s.application(t, store, 0, s.pair(name))().server.ConnectionState())))
	}
	s.sign(s.ca, "admin", inUnit("Staff", 1))
	expectError(t, login("admin"), "matches none of users")

	s.Subjects = Subjects{QMgrs: []string{"OU=Messaging"}, Fulls: []string{"CN=QM2,OU=Messaging"}, Users: []string{"OU=Staff", "CN=QM*"}}
	_, err := store.Use(s.Settings)
	expectError(t, err, "matches none of queue_managers")
	expectWarning(t, store, "are not loaded")
	s.sign(s.ca, "QM1", inUnit("Messaging", 2))
	_, err = store.Use(s.Settings)
	must(t, err)
	for _, c := range []struct {
		name, unit string
		usages     int
		qmgr, full bool
		user       bool
	}{
		{"QM2", "Messaging", 2, true, true, false},
		{"QM3", "Messaging", 2, true, false, false},
		{"ann", "Messaging", 1, false, false, false},
		{"web", unitQMgr, 2, false, false, false},
		{"admin", "Printers", 2, false, false, false},
		{"admin", "Staff", 1, false, false, true},
	} {
		id, err := store.current.Load().own.verifyQMgr(chain{s.sign(s.ca, c.name, inUnit(c.unit, c.usages)).Leaf}, time.Now())
		if (err == nil) != c.qmgr || err == nil && id.Full != c.full || (login(c.name) == nil) != c.user {
			t.Errorf("%+v: got %+v, %v and %v", c, id, err, login(c.name))
		}
	}

	open := connect(t, listen(t), s.open("QM2").Client, store.Server)
	if !open.works() || !store.Partner(new(open.server.ConnectionState())).Full {
		t.Fatalf("got %+v", open)
	}
	s.Subjects.Fulls = []string{"CN=QM1"}
	if _, err = store.Use(s.Settings); err != nil || open.works() {
		t.Errorf("QM2 is still connected as a full repository (%v)", err)
	}
	for pattern, want := range map[string]string{"": "every holder", "CN=*,O=Example": "every holder", "QM1": "must be like", "CN=QM*": ""} {
		expectError(t, CheckQMgrPattern(pattern), want)
	}
}

func TestARequestForARenewalKeepsTheSubjectTheHostsAndTheKey(t *testing.T) {
	t.Parallel()
	s := newSiteOf(t, "Company", nil)
	earlier := s.sign(s.ca, "QM1", func(c *x509.Certificate) {
		c.Subject.OrganizationalUnit, c.DNSNames, c.IPAddresses = []string{unitQMgr, unitFull, "MQ"}, []string{"mq1.example"}, nil
	}).Leaf
	made, err := WriteRequest(s.Directory, Request{Name: "QM1", QMgr: true}, nil)
	must(t, err)
	block, _ := pem.Decode(read(t, made.Path))
	request, err := x509.ParseCertificateRequest(block.Bytes)
	must(t, err)
	if request.Subject.String() != earlier.Subject.String() || !bytes.Equal(request.RawSubjectPublicKeyInfo, earlier.RawSubjectPublicKeyInfo) ||
		!slices.Equal(request.DNSNames, earlier.DNSNames) {
		t.Errorf("got %s for %q", request.Subject, request.DNSNames)
	}
	if got := s.open("QM1").CertifiedURL("https://127.0.0.1:9080"); got != "https://mq1.example:9080" {
		t.Errorf("programs are sent to %s", got)
	}
}

func TestNarrowingTheUsersEndsTheConnectionsOfThoseLeftOut(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.issue(Request{Name: "QM1", QMgr: true})
	s.Subjects.Users = []string{"CN=ann", "CN=bob"}
	store, links := s.open("QM1"), map[string]link{}
	for _, name := range []string{"ann", "bob", "eve"} { // Eve's certificate logs nobody in, so she has given a password.
		links[name] = s.application(t, store, 0, s.issue(Request{Name: name}))()
	}
	s.Subjects.Users = []string{"CN=bob"}
	_, err := store.Use(s.Settings)
	must(t, err)
	for name, l := range links {
		if works := l.works(); works != (name != "ann") {
			t.Errorf("%s is connected: %v", name, works)
		}
	}
}

func TestAnAuthorityThatIsRenewedAfterItsExpiryIsLoaded(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newSiteOf(t, "Root", func(c *x509.Certificate) { c.NotAfter = time.Now().Add(day) })
		s.sign(s.ca, "QM1", nil)
		store := s.open("QM1")
		time.Sleep(2 * day)
		expectWarning(t, store, `"Root" expired`)
		renewed := *s.ca.Certificate
		renewed.NotBefore, renewed.NotAfter = time.Now(), time.Now().Add(year)
		signed, err := x509.CreateCertificate(rand.Reader, &renewed, &renewed, s.ca.key.Public(), s.ca.key)
		must(t, err)
		write(t, s.For("QM1").CA, signed)
		must(t, reload(store))
		expectWarning(t, store, "")
	})
}
