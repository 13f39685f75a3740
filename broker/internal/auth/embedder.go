package auth

// admitEmbedder admits the program that embeds the queue manager as an administrator, since it has the data and the keys
// anyway. As for any administrator on loopback, no channel's rules apply.
func (a *Authority) admitEmbedder() Admission {
	if !a.HasUsers() {
		return Admission{Principal: System}
	}
	return Admission{Principal: &Principal{authority: a, Name: mqmUser, From: "the embedding program", role: Admin}}
}
