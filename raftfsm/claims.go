package raftfsm

import "time"

// claimDates dates the name and channels of a publication. Those that the owner had before keep their dates.
func (e *edit) claimDates(old *Owner, p *Publish) (named time.Time, channels map[string]time.Time) {
	if len(p.Member) == 0 {
		return time.Time{}, nil
	}
	named = old.NamedSince
	if old.Member == nil || old.Name != p.Name {
		named = e.dateAfterOthers(func(other *Owner) (time.Time, bool) { return other.NamedSince, other.Name == p.Name })
	}
	for _, channel := range p.Channels {
		since, had := old.Channels[channel]
		if !had {
			since = e.dateAfterOthers(func(other *Owner) (time.Time, bool) {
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

// dateAfterOthers dates a new claim later than every other to the same thing, even if this leader's clock is behind.
func (e *edit) dateAfterOthers(claimOf func(*Owner) (time.Time, bool)) time.Time {
	at := e.at
	for _, other := range e.Owners {
		if since, has := claimOf(other); has && !at.After(since) {
			at = since.Add(time.Nanosecond)
		}
	}
	return at
}
