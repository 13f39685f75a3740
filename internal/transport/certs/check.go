package certs

import "cmp"

// Check reports what Use would, and changes nothing.
func (s *Store) Check(settings Settings) (changes bool, err error) {
	s.loading.Lock()
	defer s.loading.Unlock()
	settings.Files = settings.For(s.name)
	old := s.current.Load()
	next, found := s.read(settings)
	return next.own != old.own || !next.revoked.equal(old.revoked), cmp.Or(found.own, found.lists)
}
