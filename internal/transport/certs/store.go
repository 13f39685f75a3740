package certs

import (
	"cmp"
	"crypto/cipher"
	"crypto/tls"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/hashicorp/go-hclog"
)

// Settings are what a node's configuration file says of its certificates.
type Settings struct {
	Files
	RevocationLists []string // Files that must exist. That of Files.Revocations is read too, if it exists.
	Subjects        Subjects
	DroppedHosts    []string // The hosts, from NormalHost, that a new certificate may lack.
	MustBeFull      bool     // The file makes the node a full repository.
}

// Node is what a Store needs to know of its node. Only Name is required.
type Node struct {
	Name   string
	Memory string // The file in which the Store keeps what must outlast a restart.
	// IsRepository reports whether the running node is, or may be, a full repository.
	IsRepository func() bool
	Logger       hclog.Logger
}

// Store holds the last usable contents of a node's certificate, key and revocation files. It is safe for concurrent use.
type Store struct {
	name         string
	isRepository func() bool
	logger       hclog.Logger
	current      atomic.Pointer[loaded]
	holders      holders

	loading sync.Mutex // It is held across file I/O, so no handshake or report takes it.
	memory  memory
	faults  atomic.Pointer[faults]
}

// loaded is what is in use at one time. It is never changed.
type loaded struct {
	settings Settings
	own      *credentials
	revoked  revocations
}

// faults say what has gone wrong in the latest reading of the files, and in the latest change of settings.
type faults struct{ own, lists, memory, settings error }

// Open is Node.Open for a holder that has only files.
func Open(files Files, name string) (*Store, error) {
	return Node{Name: name}.Open(Settings{Files: files})
}

// Open fails unless all the files can be used. It writes nothing.
func (n Node) Open(settings Settings) (*Store, error) {
	s := &Store{name: n.Name, isRepository: n.IsRepository, logger: cmp.Or(n.Logger, hclog.NewNullLogger()), memory: memory{path: n.Memory}}
	if s.isRepository == nil {
		s.isRepository = func() bool { return false }
	}
	s.holders.connections = make(map[weak.Pointer[tls.Conn]]holder)
	settings.Files = settings.For(s.name)
	lastCertificate, lastLists, err := s.memory.recall()
	if err != nil {
		s.logger.Warn("cannot read the copy of the revocation lists, so only those of the tls block are in force", "file", n.Memory, "error", err)
	}
	from, err := readSources(settings.Files, s.name)
	if err != nil {
		return nil, err
	}
	own, ownErr := parseCredentials(from, settings, s.name, nil)
	// If only one file of the pair was replaced, the key's certificate is in the key's file, or is the one last used.
	for _, from.certificate = range []string{from.key, lastCertificate} {
		if own == nil && errors.As(ownErr, new(mismatchError)) {
			own, _ = parseCredentials(from, settings, s.name, nil)
		}
	}
	if own == nil {
		return nil, ownErr
	}
	l := &loaded{settings: settings, own: own}
	if l.revoked, err = (revocations{inForce: lastLists}).reread(settings, own.authorities); err != nil {
		return nil, err
	}
	if err := s.checkLockOut(l, nil); err != nil {
		return nil, err
	}
	s.current.Store(l)
	s.faults.Store(&faults{own: ownErr})
	return s, nil
}

// Reload reads the files again, and ends the connections of holders that are no longer trusted. What cannot be used, or
// would lock the node out, leaves what was loaded before in use. A faulty certificate does not hold up a revocation
// list, nor the reverse.
func (s *Store) Reload() (changed bool, err error) {
	s.loading.Lock()
	defer s.loading.Unlock()
	next, found := s.read(s.current.Load().settings)
	found.settings = s.faults.Load().settings
	return s.install(next, found), cmp.Or(found.own, found.lists)
}

// Use is like Reload, with other settings. If those differ and anything is faulty, nothing changes.
func (s *Store) Use(settings Settings) (changed bool, err error) {
	s.loading.Lock()
	defer s.loading.Unlock()
	settings.Files = settings.For(s.name)
	next, found := s.read(settings)
	if err = cmp.Or(found.own, found.lists); err != nil && !reflect.DeepEqual(settings, s.current.Load().settings) {
		found = *s.faults.Load()
		found.settings = fmt.Errorf("the changes of the configuration file are not loaded: %w", err)
		s.faults.Store(&found)
		return false, err
	}
	return s.install(next, found), err
}

// read returns what can be used of the files, together with what is in use for the rest.
func (s *Store) read(settings Settings) (next *loaded, found faults) {
	old := s.current.Load()
	next = &loaded{settings: settings, own: old.own}
	from, err := readSources(settings.Files, s.name)
	if err == nil && (from != old.own.sources || !reflect.DeepEqual(settings.Subjects, old.own.subjects)) {
		next.own, err = parseCredentials(from, settings, s.name, old.own)
	}
	if err == nil {
		next.revoked, found.lists = old.revoked.reread(settings, next.own.authorities)
		err = s.checkLockOut(next, old.own)
	}
	if err != nil {
		next.own, found.own = old.own, err
		next.revoked, found.lists = old.revoked.reread(settings, old.own.authorities)
	}
	return next, found
}

func (s *Store) install(next *loaded, found faults) (changed bool) {
	old := s.current.Swap(next)
	if next.own != old.own {
		changed = true
		s.logger.Info("reloaded the certificates and gossip keys", "expires", Moment(next.own.identity.Expires), "gossip_keys", len(next.own.keys))
	}
	if !next.revoked.equal(old.revoked) {
		changed = true
		s.logger.Info("reloaded the revocation lists", "lists", len(next.revoked.inForce))
	}
	if changed {
		s.endDistrusted()
	}
	if err := s.memory.save(next); len(next.revoked.inForce) > 0 {
		found.memory = err
	}
	s.faults.Store(&found)
	return changed
}

func (s *Store) Files() Files { return s.current.Load().settings.Files }

func (s *Store) Identity() *Identity { return s.current.Load().own.identity }

// GossipKeys returns the keys that are accepted. The first is the one to send with.
func (s *Store) GossipKeys() []cipher.AEAD { return s.current.Load().own.keys }
