package raftfsm

import "time"

// claims dates the name and channels of a publication. Those that the owner had before keep their dates.
func (e *edit) claims(held *Owner, p *Publish) (named time.Time, channels map[string]time.Time) {
	if len(p.Member) == 0 {
		return time.Time{}, nil
	}
	named = held.Named
	if held.Member == nil || held.Name != p.Name {
		named = e.afterAll(func(other *Owner) (time.Time, bool) { return other.Named, other.Name == p.Name })
	}
	for _, channel := range p.Channels {
		since, had := held.Channels[channel]
		if !had {
			since = e.afterAll(func(other *Owner) (time.Time, bool) {
				since, has := other.Channels[channel]
				return since, has
			})
		}
		if channels == nil {
			channels = map[string]time.Time{}
		}
		channels[channel] = since
	}
	return named, channels
}

// afterAll dates a new claim later than every other to the same thing, even if this leader's clock is behind.
func (e *edit) afterAll(claimOf func(*Owner) (time.Time, bool)) time.Time {
	at := e.at
	for _, other := range e.Owners {
		if since, has := claimOf(other); has && !at.After(since) {
			at = since.Add(time.Nanosecond)
		}
	}
	return at
}
