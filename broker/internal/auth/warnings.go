package auth

// Warnings are the current problems of one part of a node's security. Each text names the cause and the cure.
type Warnings struct {
	Subject string
	Texts   []string
}

// Warnings returns an entry for every part, with or without problems, for status, doctor and the metrics. So no part may
// wait for a disk or a network here. A standby's authority, which has no queue manager, is asked too.
func (a *Authority) Warnings() []Warnings {
	return []Warnings{
		{"certificates", a.certs.Warnings()},
		{"audit", a.audit.Warnings()},
		{"attributes", a.refusedValues()},
		{"login providers", a.providerWarnings()},
	}
}
