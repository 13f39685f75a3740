//go:build !linux

package httpapi

// progress takes all that was written as acknowledged, since only Linux is asked.
func (s *socket) progress() (acknowledged, broken bool) { return true, s.reset.Load() }
