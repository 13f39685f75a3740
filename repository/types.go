package repository

import "time"

// Declaration is everything that a queue manager has to say about itself in one cluster. Any part may be missing.
type Declaration struct {
	Full      bool
	Suspended bool
	// Draining says that a suspended member is also handing its messages over.
	Draining bool
	// Receivers are its cluster-receiver channels. It is a member once it has one, and it advertises the first
	// address of the first of them, in order of channel name.
	Receivers []Receiver
	Seeds     []Seed
	Objects   []Object
}

// Seed is a manually defined cluster-sender channel: a way into the cluster. Any member will do.
type Seed struct {
	// Channel, unless empty, must be one of the partner's cluster-receiver channels.
	Channel string
	// Addresses ("host:port") are tried in order.
	Addresses []string
}

// Receiver is a cluster-receiver channel, from which other members define their senders.
type Receiver struct {
	Channel string `json:"channel"`
	// ConnName is CONNAME as it was written, and Addresses the same as "host:port".
	ConnName    string   `json:"connName,omitempty"`
	Addresses   []string `json:"addresses,omitempty"`
	Description string   `json:"description,omitempty"`

	Rank        int `json:"rank,omitempty"`
	Priority    int `json:"priority,omitempty"`
	Weight      int `json:"weight,omitempty"`
	NetPriority int `json:"netPriority,omitempty"`

	BatchSize int `json:"batchSize,omitempty"`
	// BatchLimit is in bytes.
	BatchLimit         int           `json:"batchLimit,omitempty"`
	BatchInterval      time.Duration `json:"batchInterval,omitempty"`
	Heartbeat          time.Duration `json:"heartbeat,omitempty"`
	DisconnectInterval time.Duration `json:"disconnectInterval,omitempty"`
	ShortRetries       int           `json:"shortRetries,omitempty"`
	ShortTimer         time.Duration `json:"shortTimer,omitempty"`
	LongRetries        int           `json:"longRetries,omitempty"`
	LongTimer          time.Duration `json:"longTimer,omitempty"`
	MaxMessageLength   int           `json:"maxMessageLength,omitempty"`
	FastNonPersistent  bool          `json:"fastNonPersistent,omitempty"`
	UseDeadLetterQueue bool          `json:"useDeadLetterQueue,omitempty"`
	MessageCompression []string      `json:"messageCompression,omitempty"`
	HeaderCompression  []string      `json:"headerCompression,omitempty"`
}

// Kind is the type of a cluster object. A newer member may publish kinds that are not listed here.
type Kind string

// The kinds are spelt as CLUSQT shows them.
const (
	LocalQueue        Kind = "QLOCAL"
	AliasQueue        Kind = "QALIAS"
	RemoteQueue       Kind = "QREMOTE"
	QueueManagerAlias Kind = "QMGR"
	// MemberNote is not a queue. It carries only a Note, such as the member's cluster topics.
	MemberNote Kind = "NOTE"
)

type Bind string

// The bindings are spelt as DEFBIND shows them.
const (
	BindOnOpen   Bind = "OPEN"
	BindNotFixed Bind = "NOTFIXED"
	BindOnGroup  Bind = "GROUP"
)

// Object is what one member advertises under one name.
type Object struct {
	Name              string `json:"name"`
	Kind              Kind   `json:"kind"`
	Description       string `json:"description,omitempty"`
	PutInhibited      bool   `json:"putInhibited,omitempty"`
	Bind              Bind   `json:"bind,omitempty"`
	DefaultPriority   int    `json:"defaultPriority,omitempty"`
	DefaultPersistent bool   `json:"defaultPersistent,omitempty"`
	Rank              int    `json:"rank,omitempty"`
	Priority          int    `json:"priority,omitempty"`
	MaxMessageLength  int    `json:"maxMessageLength,omitempty"`
	// Follows and Offered say that CLWLCONS and CLWLGET are in effect. A member of an older release sets neither.
	Follows bool `json:"follows,omitempty"`
	Offered bool `json:"offered,omitempty"`
	// Leaving says that this one instance is draining, since its member does not host the queue any more.
	Leaving bool `json:"leaving,omitempty"`
	// Note is for the members to read. The repository only carries it.
	Note string `json:"note,omitempty"`
}

// Liveness is a member's state as gossip sees it.
type Liveness string

// Only Down is a reason to avoid a member.
const (
	LivenessUnknown Liveness = "unknown" // not seen in gossip since this queue manager started
	Up              Liveness = "up"
	Down            Liveness = "down"
)

// Member is a queue manager in the cluster. It is shared between answers, and must not be modified.
type Member struct {
	QMID string
	Name string
	// Self marks the queue manager that is asking.
	Self      bool
	Full      bool
	Suspended bool
	Draining  bool
	// Receivers are in order of channel name. They leave out any whose name another member had first, and all if
	// another had the member's own name first. No look-up returns a member that has none.
	Receivers []Receiver
	Updated   time.Time
	Liveness  Liveness
}

// Instance is a queue instance, or another object, with the member that hosts it.
type Instance struct {
	Object
	Member  *Member
	Updated time.Time
}

// Answer is what the cluster knows by one name, in order of member name and then QMID. It must not be modified.
// The asker's own part of it is as last declared, published or not.
type Answer struct {
	Instances []Instance
	Members   []*Member
	// Withheld are the blocked members that have the name, or an object of that name. They are in neither list, and so an
	// answer that is empty without them does not say that the name is unknown.
	Withheld []Block
}

func (a Answer) Empty() bool { return len(a.Instances) == 0 && len(a.Members) == 0 }

// found reports that somebody has the name, blocked or not.
func (a Answer) found() bool { return !a.Empty() || len(a.Withheld) > 0 }

// Peer is a member as Roster lists it.
type Peer struct {
	QMID      string   `json:"qmid"`
	Name      string   `json:"name"`
	Address   string   `json:"address"`
	Full      bool     `json:"full,omitempty"`
	Suspended bool     `json:"suspended,omitempty"`
	Draining  bool     `json:"draining,omitempty"`
	Liveness  Liveness `json:"-"` // as the asker's gossip sees it
}

// Removal names the member to remove by force: by Name or by QMID, not both.
type Removal struct {
	Name string
	QMID string
	// KeepObjects leaves the member's instances listed on full repositories, as QUEUES(NO) does.
	// No look-up returns them.
	KeepObjects bool
}
