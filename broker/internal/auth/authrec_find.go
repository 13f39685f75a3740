package auth

// FindRecord returns an entity's record for exactly that profile.
func (a *Authority) FindRecord(kind Kind, profile string, entity Entity) (Record, bool) {
	a.mu.RLock()
	defer a.mu.RUnlock()
	held, at, found := a.locate(Record{Kind: kind, Profile: kind.StoredProfile(profile), Entity: entity})
	if !found {
		return Record{}, false
	}
	return held[at], true
}

// Admits reports whether the rules that RulesFor has returned let the attempt through.
func Admits(applying []Rule) bool {
	for _, r := range applying {
		if !r.Warn && (r.Type.Blocks() || r.Source == "NOACCESS") {
			return false
		}
	}
	return true
}

// Applicable returns the rights that a record of the kind can hold.
func (k Kind) Applicable() Rights { return k.applicable() }
