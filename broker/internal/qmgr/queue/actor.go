package queue

// Actor is who puts or removes a message. The history copies it, so naming one allocates nothing. The zero value is the
// queue manager itself.
type Actor struct {
	// Part is the part of the queue manager that acts, such as "channel A.B". It is blank for an application.
	Part string `json:"part,omitempty"`
	// User and Address are those of the application, or of whoever asked the part to act.
	User    string `json:"user,omitempty"`
	Address string `json:"address,omitempty"`
}

// actors are those who have added to one set of changes. There are several if the requests of a unit of work, or of an XA
// branch, come from several addresses.
type actors struct {
	earlier []Actor
	current Actor
	used    bool // A put or a removal refers to current.
}

// actorIndex is a place in actors.earlier, or the place after its end, which stands for actors.current.
type actorIndex uint32

func (a *actors) set(actor Actor) {
	if a.used && actor != a.current {
		a.earlier, a.used = append(a.earlier, a.current), false
	}
	a.current = actor
}

func (a *actors) use() actorIndex {
	a.used = true
	return actorIndex(len(a.earlier))
}

func (a *actors) at(i actorIndex) *Actor {
	if int(i) < len(a.earlier) {
		return &a.earlier[i]
	}
	return &a.current
}

// reset keeps the current actor, for the next use of the changes.
func (a *actors) reset() { a.earlier, a.used = nil, false }

// ActAs names the actor of the puts and removals that are added from here on.
func (c *Changes) ActAs(actor Actor) { c.actors.set(actor) }

// Actor returns the one that ActAs has last named.
func (c *Changes) Actor() Actor { return c.actors.current }

// preparedActors is the stored form of the actors of prepared changes.
type preparedActors struct {
	Earlier []Actor `json:"earlier,omitempty"`
	Last    Actor   `json:"last,omitzero"`
	// Puts and Gets have the actor of each. They are left out if there is only one actor.
	Puts []actorIndex `json:"puts,omitempty"`
	Gets []actorIndex `json:"gets,omitempty"`
}

func (c *Changes) prepareActors() preparedActors {
	stored := preparedActors{Earlier: c.actors.earlier, Last: c.actors.current}
	if len(stored.Earlier) == 0 {
		return stored
	}
	for i := range c.puts {
		stored.Puts = append(stored.Puts, c.puts[i].actor)
	}
	for i := range c.removals {
		stored.Gets = append(stored.Gets, c.removals[i].actor)
	}
	return stored
}

// indexOf returns the actor of the nth entry of Puts or Gets.
func (p preparedActors) indexOf(list []actorIndex, n int) actorIndex {
	if n < len(list) {
		return list[n]
	}
	return actorIndex(len(p.Earlier))
}
