//go:build !linux

package web

// progress takes all that was written as acknowledged, since only Linux is asked about acknowledgements.
func (s *socket) progress() (acknowledged, broken bool) { return true, s.reset.Load() }
