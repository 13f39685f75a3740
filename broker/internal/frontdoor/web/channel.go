package web

// applyChannel applies the state and the limits of the channel that governs HTTP clients. A request that settles work is
// always let in: a client must be able to learn the outcome of a commit, and to finish a prepared branch.
func (x *Exchange) applyChannel(route Route) error {
	switch {
	case x.Session == nil || route.Has(Settling):
		return nil
	case route.Has(Messaging):
		return x.Session.EnterForRequest(x.Request.RemoteAddr)
	}
	return x.Session.CheckChannel()
}
