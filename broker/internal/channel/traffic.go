package channel

// Traffic is what a channel instance has carried since the last call of TakeTraffic.
type Traffic struct {
	Channel  string
	Partner  string // Its QMID, since two partners may have one name. It is blank for a sender, which is its channel's only instance.
	Messages int64
	Sends    bool
	Waiting  int64 // A sender's backlog.
}

// TakeTraffic lists every sender, and the receivers that have carried messages. Unlike the counts of a Status, these do not
// depend on when a connection began or ended.
func (m *Manager) TakeTraffic() (all []Traffic) {
	for _, s := range m.allSenders() {
		all = append(all, Traffic{Channel: s.name, Messages: s.status.takeCarried(), Sends: true, Waiting: int64(m.Backlog(s.status.read().XmitQ))})
	}
	for instance, messages := range m.receivers.takeCarried() {
		all = append(all, Traffic{Channel: instance.channel, Partner: instance.partner, Messages: messages})
	}
	return all
}

func (ls *liveStatus) takeCarried() (messages int64) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	messages, ls.carried = ls.carried, 0
	return messages
}

type receiverName struct{ channel, partner string }

func (set *receiverSet) takeCarried() map[receiverName]int64 {
	set.mu.Lock()
	defer set.mu.Unlock()
	for _, r := range set.bySequence {
		set.collectCarried(r)
	}
	carried := set.carried
	set.carried = nil
	return carried
}

// collectCarried moves a receiver's count to the set, where it outlasts the connection. The caller holds mu.
func (set *receiverSet) collectCarried(r *receiver) {
	if messages := r.status.takeCarried(); messages > 0 {
		if set.carried == nil {
			set.carried = map[receiverName]int64{}
		}
		set.carried[receiverName{r.id.Channel, r.id.Partner}] += messages
	}
}
