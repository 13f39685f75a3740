package auth

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// Rights is a set of IBM MQ's authorities.
type Rights uint32

// The authorities, in the order of mqsc.Authorities.
const (
	AltUser Rights = 1 << iota
	Browse
	Change
	Clear
	Connect
	Create
	Delete
	Display
	Get
	Inquire
	Put
	PassAll
	PassID
	Set
	SetAll
	SetID
	Publish
	Subscribe
	Resume
	SystemOperations
	Control
	ControlExtended

	everything    = 1<<iota - 1
	administering = Change | Clear | Delete | Display | Control | ControlExtended
	messaging     = everything &^ (administering | Create | SystemOperations)
	contextRights = PassAll | PassID | SetAll | SetID
	// Reading has the rights that show an object's attributes.
	Reading = Display | Inquire
)

var rightGroups = map[string]Rights{"ALL": everything &^ Create, "ALLADM": administering, "ALLMQI": messaging}

// ParseRights takes the words of AUTHADD, and ignores any other.
func ParseRights(words []string) (r Rights) {
	for _, word := range words {
		if i := slices.Index(mqsc.Authorities, word); i >= 0 {
			r |= 1 << i
		}
		r |= rightGroups[word]
	}
	return r
}

// Words lists the rights as AUTHADD takes them.
func (r Rights) Words() (words []string) {
	for i, word := range mqsc.Authorities {
		if r&(1<<i) != 0 {
			words = append(words, word)
		}
	}
	if words == nil {
		return []string{"NONE"}
	}
	return words
}

// MarshalText keeps the stored form independent of the bits.
func (r Rights) MarshalText() ([]byte, error) { return []byte(strings.Join(r.Words(), ",")), nil }

func (r *Rights) UnmarshalText(text []byte) error {
	*r = ParseRights(strings.Split(string(text), ","))
	return nil
}

// Kind is a value of OBJTYPE.
type Kind string

// The kinds that need a name of their own. The others are spelled as their object.Type.
const (
	QMgr       Kind = "QMGR"
	Queue      Kind = "QUEUE"
	Topic      Kind = "TOPIC"
	RemoteQMgr Kind = "RQMNAME"
)

func KindOf(t object.Type) Kind {
	if t.Namespace() == object.Queues {
		return Queue
	}
	return Kind(t)
}

// applicable gives the rights that mean something for the kind.
func (k Kind) applicable() Rights {
	const common = Change | Create | Delete | Display
	switch k {
	case QMgr:
		return common | AltUser | Connect | Inquire | Set | SetAll | SetID | SystemOperations | Control
	case Queue:
		return common | Browse | Clear | Get | Inquire | Put | Set | contextRights
	case Topic:
		return common | Clear | Control | Publish | Subscribe | Resume | contextRights
	case RemoteQMgr:
		return Put | contextRights
	}
	return common | Inquire | Control | ControlExtended
}

// Role is the most that the configuration file lets a user do. No record raises it.
type Role string

// The roles. A user without one has the rights that the records give, but never administers security or the cluster.
const (
	Admin       Role = "admin"
	Reader      Role = "reader"
	Application Role = "application"
)

// ceiling is the most that records and grants can give the role.
func (r Role) ceiling() Rights {
	switch r {
	case Reader:
		return Connect | Reading | Browse
	case Application:
		return messaging | Display
	}
	return everything
}

// floor is what the role has without a record.
func (r Role) floor() Rights {
	switch r {
	case Reader:
		return Connect | Reading
	case Application:
		return Connect
	}
	return 0
}
