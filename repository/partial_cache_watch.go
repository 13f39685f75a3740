package repository

import "time"

// forgetAfter is how many dropped names stay registered before the full repository is told of them.
const forgetAfter = 256

// watchState is what the full repository at the other end of a stream takes this member to have.
type watchState struct {
	digests map[string]string // by registered name
	summary queryResult
}

// follows reports that a frame's silence on a name confirms its entry, and that a change applies to it. That is not so for
// an entry that has since come from another full repository, or that keeps listings which this one lacks.
func (state *watchState) follows(name string, e *cachedEntry) bool {
	return e.Digest != "" && e.Digest == state.digests[name] && e.Origin == state.summary.At.Group
}

// applyFrame takes in a frame, and reports whether any answer changed. asked is the message that it replies to, if any.
func (c *cache) applyFrame(state *watchState, asked watchMessage, frame watchFrame[entryChange], snap *snapshot, now time.Time) (changed bool) {
	if frame.Reply != nil {
		for _, name := range asked.Forget {
			delete(state.digests, name)
		}
		for name, digest := range asked.Query.Names {
			state.digests[name] = frame.Reply.digestOf(name, digest)
		}
		c.discount(frame.Reply, snap)
		changed = c.applyResult(asked.Query, *frame.Reply, now)
	}
	if frame.At == (position{}) {
		return changed
	}
	if frame.Summary != nil {
		state.summary = *frame.Summary
	}
	state.summary.At = frame.At
	q, result := c.resultOf(state, frame)
	c.discount(&result, snap)
	changed = c.applyResult(q, result, now) || changed
	if !result.Withheld {
		c.confirmUnchanged(state, result)
	}
	return changed
}

// resultOf turns a frame's changes into a query and its result. An entry to which its change does not apply is asked for.
func (c *cache) resultOf(state *watchState, frame watchFrame[entryChange]) (*query, queryResult) {
	q, result := &query{Names: map[string]string{}}, state.summary
	result.Entries = make(map[string]entry, len(frame.Changes))
	for name, change := range frame.Changes {
		if e := c.entries[name]; e != nil {
			e.doubtful = true // Taking in the result clears this.
			if fresh, applies := change.applyTo(e.entry); applies && state.follows(name, e) {
				q.Names[name], result.Entries[name] = e.Digest, fresh
			}
		}
		state.setDigest(name, change.Digest)
	}
	for _, name := range frame.Recheck {
		if e := c.entries[name]; e != nil {
			e.doubtful = true
		}
		state.setDigest(name, "")
	}
	return q, result
}

func (state *watchState) setDigest(name, digest string) {
	if _, registered := state.digests[name]; registered {
		state.digests[name] = digest
	}
}

// confirmUnchanged moves the entries that follow the stream to a result's position.
func (c *cache) confirmUnchanged(state *watchState, result queryResult) {
	for name, e := range c.entries {
		if !state.follows(name, e) || e.checkedAt.after(result.At) {
			continue
		}
		if !result.Authoritative && (e.checkedAt != result.At || len(e.Listings) == 0) {
			e.provisional = true
		}
		e.checkedAt = result.At
	}
}

func (v *view) applyFrame(state *watchState, asked watchMessage, frame watchFrame[entryChange]) (changed bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	changed = v.cache.applyFrame(state, asked, frame, v.snap, v.clock.now())
	if changed {
		v.dropAnswers()
	}
	return changed
}

// unwatchedNames returns a query for the cached names that are not registered.
func (v *view) unwatchedNames(state *watchState) *query {
	v.mu.RLock()
	defer v.mu.RUnlock()
	q := v.newQuery()
	for name, e := range v.cache.entries {
		if _, registered := state.digests[name]; !registered && len(q.Names) < maxNames {
			q.Names[name] = e.Digest
			q.addInherited(e)
		}
	}
	return q
}

// droppedNames returns the registered names that are not cached, once there are enough of them.
func (v *view) droppedNames(state *watchState) (names []string) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if len(state.digests) < len(v.cache.entries)+forgetAfter {
		return nil
	}
	for name := range state.digests {
		if v.cache.entries[name] == nil && len(names) < maxNames {
			names = append(names, name)
		}
	}
	return names
}

// doubtAbsences makes the names that did not exist be asked for again, since nothing would tell of their definition.
func (v *view) doubtAbsences() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, e := range v.cache.entries {
		e.provisional = e.provisional || len(e.Listings) == 0
	}
}

func (v *view) doubtCache() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.cache.doubtAll()
}
