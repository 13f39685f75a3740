package certs

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/ferrymq/ferry/test/testwait"
)

func TestRevokingANameCoversAllItsCertificatesSoFar(t *testing.T) {
	t.Parallel()
	// The first release's authority may not sign lists, and has no record of what it issued.
	s := newSiteOf(t, authorityPrefix+"ABCDEFG2", func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageCertSign })
	s.issue(Request{Name: "QM1", QMgr: true})
	store, other := s.open("QM1"), s.issue(Request{Name: "QM22", QMgr: true})
	all := []tls.Certificate{s.sign(s.ca, "QM2", nil), s.sign(s.ca, "QM2", nil), s.issue(Request{Name: "QM2", QMgr: true})}
	for range 2 {
		expectError(t, s.admits(t, store, all[len(all)-1]), "")
		s.revoke("QM2")
		must(t, reload(store))
		for _, pair := range all {
			expectError(t, s.admits(t, store, pair), `"QM2" is revoked`)
		}
		all = append(all, s.issue(Request{Name: "QM2", QMgr: true}), s.issue(Request{Name: "QM2", QMgr: true}))
	}
	expectError(t, s.admits(t, store, other), "")
	expectWarning(t, store, "")
	_, err := Revoke(s.Directory, "qm3", false)
	expectError(t, err, "has no certificate of")
}

func TestRevocationsAtOneMomentAreAllKept(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var revoking sync.WaitGroup
	for i := range 4 {
		revoking.Go(func() {
			_, err := Revoke(s.Directory, fmt.Sprint("user", i), true)
			expectError(t, err, "")
		})
	}
	revoking.Wait()
	file, err := s.ca.readRevoked(s.Files)
	if err != nil || len(file.entries) != 4 {
		t.Fatalf("got %+v, %v", file, err)
	}
}

func TestARevocationEndsOpenConnectionsAndResumedSessions(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.issue(Request{Name: "QM1", QMgr: true})
	s.issue(Request{Name: "QM2", QMgr: true})
	own, partner, ann, port1, port2 := s.open("QM1"), s.open("QM2"), s.issue(Request{Name: "ann"}), listen(t), listen(t)
	ways := map[string]func() link{
		"inbound":  func() link { return connect(t, port1, partner.Client, own.Server) },
		"outbound": func() link { return connect(t, port2, own.Client, partner.Server) },
		"TLS 1.2":  s.application(t, own, tls.VersionTLS12, ann),
		"TLS 1.3":  s.application(t, own, tls.VersionTLS13, ann),
	}
	bystander, open := s.application(t, own, 0, s.issue(Request{Name: "bob"}))(), map[string]link{}
	for name, way := range ways {
		way()
		if open[name] = way(); !open[name].works() || !open[name].server.ConnectionState().DidResume {
			t.Fatalf("%s was not resumed: %+v", name, open[name])
		}
	}
	user := Peer(new(open["TLS 1.3"].server.ConnectionState()))
	expectError(t, own.CheckLogin(user), "")
	runtime.GC() // That must not lose an open connection.
	s.revoke("QM2")
	s.revoke("ann")
	must(t, reload(own))
	for name, way := range ways {
		if open[name].works() {
			t.Errorf("%s is still open", name)
		}
		again := way()
		expectError(t, fmt.Errorf("%w, %w", again.clientErr, again.serverErr), "is revoked")
	}
	expectError(t, own.CheckLogin(user), "is revoked")
	if !bystander.works() {
		t.Error("another user's connection has ended")
	}

	must(t, reload(partner))
	expectWarning(t, partner, `"QM2" is revoked`)
	expectError(t, partner.Explain(ways["inbound"]().clientErr), `"QM2" is revoked`)
	_, err := s.node("QM2").Open(s.Settings)
	expectError(t, err, "is revoked")
}

func TestClosedConnectionsAreForgotten(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.issue(Request{Name: "QM1", QMgr: true})
	store := s.open("QM1")
	t.Run("connected", func(t *testing.T) { expectError(t, s.admits(t, store, s.issue(Request{Name: "ann"})), "") })
	testwait.Until(t, func() error {
		runtime.GC()
		store.holders.mu.Lock()
		defer store.holders.mu.Unlock()
		if count := len(store.holders.connections); count > 0 {
			return fmt.Errorf("%d are left", count)
		}
		return nil
	})
}

func TestNoAccidentWithAListLetsAHolderBackIn(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		accident       func(s *site, older []byte)
		fault, warning string
	}{
		"vanished": {func(s *site, _ []byte) { must(s.t, os.Remove(s.Revocations())) }, "", "has gone"},
		"older":    {func(s *site, older []byte) { write(s.t, s.Revocations(), older) }, "", "older"},
		"begun afresh": {func(s *site, _ []byte) {
			must(s.t, os.Remove(s.Revocations()))
			must(s.t, os.RemoveAll(filepath.Join(s.Directory, issuedDirectory)))
			for range 3 {
				s.revoke("bob")
			}
		}, "", "lacks some of its entries"},
		"empty":   {func(s *site, _ []byte) { write(s.t, s.Revocations(), nil) }, "holds no revocation list", "stay in force"},
		"cut off": {func(s *site, older []byte) { write(s.t, s.Revocations(), older[:100]) }, "cut off", "stay in force"},
		"wrongly signed": {func(s *site, _ []byte) {
			list := s.ca.list(s.t, 9, day)
			list[len(list)-1]++
			write(s.t, s.Revocations(), list)
		}, "signature", "stay in force"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.issue(Request{Name: "QM1", QMgr: true})
			store, ann := s.open("QM1"), s.issue(Request{Name: "ann"})
			s.issue(Request{Name: "bob"})
			s.revoke("bob")
			older := read(t, s.Revocations())
			s.revoke("ann")
			must(t, reload(store))
			good := read(t, s.Revocations())
			c.accident(s, older)
			expectError(t, reload(store), c.fault)
			expectWarning(t, store, c.warning)
			expectError(t, s.admits(t, store, ann), "is revoked")
			restarted, err := s.node("QM1").Open(s.Settings)
			expectError(t, err, c.fault)
			if err == nil {
				expectError(t, s.admits(t, restarted, ann), "is revoked")
			}
			if name == "begun afresh" { // The node's copy is joined to the new list, and the next revocation merges them.
				write(t, s.Revocations(), append(read(t, s.Revocations()), read(t, s.node("QM1").Memory)...))
				s.revoke("bob")
			} else {
				write(t, s.Revocations(), good)
			}
			must(t, reload(store))
			expectWarning(t, store, "")
		})
	}
}

func TestAFaultyCertificateAndAListDoNotHoldEachOtherUp(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.issue(Request{Name: "QM1", QMgr: true})
	store, ann := s.open("QM1"), s.issue(Request{Name: "ann"})
	s.revoke("ann")
	write(t, s.For("QM1").Key, []byte("half a key"))
	expectError(t, reload(store), "not a matching")
	expectError(t, s.admits(t, store, ann), "is revoked")
	renewed := s.issue(Request{Name: "QM1", QMgr: true})
	write(t, s.Revocations(), []byte("half a list"))
	expectError(t, reload(store), "revocation list")
	if !store.current.Load().own.leaf.Equal(renewed.Leaf) {
		t.Error("the renewal was not loaded")
	}
}

func TestListsOfAnotherAuthority(t *testing.T) {
	t.Parallel()
	s := newSiteOf(t, "Root", nil)
	servers, staff := s.ca.subordinate(t, "Servers", nil), s.ca.subordinate(t, "Staff", nil)
	s.sign(servers, "QM1", nil)
	qm2, ann, bob := s.sign(servers, "QM2", nil), s.sign(staff, "ann", nil), s.sign(staff, "bob", nil)
	path := filepath.Join(s.Directory, "company.crl")
	s.RevocationLists = []string{path}
	_, err := s.node("QM1").Open(s.Settings)
	expectError(t, err, "company.crl")
	write(t, path, servers.list(t, 1, day))
	store := s.open("QM1")
	for _, step := range []struct {
		name    string
		lists   []byte
		refused []bool // QM2, ann and bob.
		warning string
	}{
		{"DER", servers.list(t, 2, day, qm2.Leaf), []bool{true, false, false}, ""},
		{"older", servers.list(t, 1, day), []bool{true, false, false}, "older"},
		{"stale", servers.list(t, 3, -day, qm2.Leaf), []bool{true, false, false}, "was due"},
		{"a hold that is released", servers.list(t, 4, day), []bool{false, false, false}, ""},
		{"another authority's serial number", servers.list(t, 5, day, ann.Leaf), []bool{false, false, false}, ""},
		{"an intermediate that only holders present", slices.Concat(servers.list(t, 6, day), staff.list(t, 1, day, ann.Leaf)), []bool{false, true, false}, "not in the CA file"},
		{"another key with its name", s.ca.subordinate(t, "Staff", nil).list(t, 2, day, bob.Leaf), []bool{false, false, false}, "not in the CA file"},
		{"a revoked intermediate", encode("X509 CRL", servers.list(t, 7, day), s.ca.list(t, 1, day, staff.Certificate)), []bool{false, true, true}, ""},
	} {
		write(t, path, step.lists)
		must(t, reload(store))
		expectWarning(t, store, step.warning)
		for i, pair := range []tls.Certificate{qm2, ann, bob} {
			if err := s.admits(t, store, pair); (err != nil) != step.refused[i] {
				t.Errorf("%s: %s got %v", step.name, pair.Leaf.Subject.CommonName, err)
			}
		}
	}
}

func TestARevokedIntermediateRevokesTheAuthoritiesBelowItInTheCAFile(t *testing.T) {
	t.Parallel()
	s := newSiteOf(t, "Root", nil)
	s.sign(s.ca, "QM1", nil)
	policy := s.ca.subordinate(t, "Policy", nil)
	issuing := policy.subordinate(t, "Issuing", nil)
	write(t, s.For("QM1").CA, encode(certificateBlock, issuing.Raw, policy.Raw, s.ca.Raw))
	store, ann := s.open("QM1"), s.sign(issuing, "ann", nil)
	ann.Certificate = ann.Certificate[:1] // She relies on the node's file for the intermediates.
	expectError(t, s.admits(t, store, ann), "")
	write(t, s.Revocations(), s.ca.list(t, 1, day, policy.Certificate))
	must(t, reload(store))
	expectError(t, s.admits(t, store, ann), "from an authority that is revoked")
	expectError(t, s.admits(t, store, s.issue(Request{Name: "bob"})), "")
}

func TestAnAuthorityRemembersAListThatWasMovedToANode(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.issue(Request{Name: "QM1", QMgr: true})
	s.issue(Request{Name: "bob"})
	leaked := s.issue(Request{Name: "ann"})
	s.revoke("ann")
	must(t, os.Remove(s.Revocations()))
	reissued := s.issue(Request{Name: "ann"})
	s.revoke("bob")
	newNode := s.open("QM1")
	expectError(t, s.admits(t, newNode, leaked), "is revoked")
	expectError(t, s.admits(t, newNode, reissued), "")
}

func FuzzParseLists(f *testing.F) {
	ca := authority{}.subordinate(f, "Root", nil)
	f.Add(ca.list(f, 1, day, ca.Certificate))
	f.Add(encode(listBlock, ca.list(f, 1, day), ca.list(f, 2, day)))
	f.Fuzz(func(t *testing.T, source []byte) {
		lists, err := parseLists(source)
		if (err == nil) == (len(lists) == 0) {
			t.Fatalf("got %d lists and %v", len(lists), err)
		}
		for _, l := range lists { // A node's memory holds them in this form.
			if again, err := parseLists(encode(listBlock, l.Raw)); err != nil || len(again) != 1 || len(again[0].serials) != len(l.serials) {
				t.Fatalf("a list cannot be read back: %v", err)
			}
		}
	})
}
