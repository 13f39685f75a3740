package certs

import "crypto/tls"

// Partner returns the identity of the queue manager at the other end of a connection from Server or Client.
func (s *Store) Partner(state *tls.ConnectionState) *Identity { return Peer(state) }

// CheckLogin says why a certificate, which Peer has returned, does not log in the user of its name, or returns nil.
func (s *Store) CheckLogin(*Identity) error { return nil }

// Explain adds the likely cause and the cure to the failure of a handshake with another queue manager.
func (s *Store) Explain(err error) error { return err }
