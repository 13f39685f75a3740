package event

import (
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// The kinds. Each is a group and a name, which are also two levels of the event's topic.
const (
	QueueHigh = "queue/high"
	QueueLow  = "queue/low"
	QueueFull = "queue/full"

	ChannelStarted       = "channel/started"
	ChannelStopped       = "channel/stopped"
	ChannelStoppedByUser = "channel/stopped_by_user"

	MemberJoined    = "member/joined"
	MemberLeft      = "member/left"
	MemberRemoved   = "member/removed"
	MemberDown      = "member/down"
	MemberUp        = "member/up"
	MemberSuspended = "member/suspended"
	MemberResumed   = "member/resumed"

	RefusedLogin      = "refused/login"
	RefusedAuthority  = "refused/authority"
	RefusedConnection = "refused/connection"
	RefusedWarning    = "refused/warning"
	RefusedTLS        = "refused/tls"
	RefusedInhibited  = "refused/inhibited"
	RefusedLocal      = "refused/local"
	RefusedRemote     = "refused/remote"

	ConfigCreated      = "config/created"
	ConfigChanged      = "config/changed"
	ConfigDeleted      = "config/deleted"
	ConfigReloaded     = "config/reloaded"
	ConfigReloadFailed = "config/reload_failed"

	CommandRan       = "command/ran"
	CommandDisplayed = "command/displayed"

	QMgrStarted  = "qmgr/started"
	QMgrStopping = "qmgr/stopping"
)

// IBM MQ's reason qualifiers of ChannelStopped.
const (
	StoppedOK       = "MQRQ_CHANNEL_STOPPED_OK"
	StoppedError    = "MQRQ_CHANNEL_STOPPED_ERROR"
	StoppedRetry    = "MQRQ_CHANNEL_STOPPED_RETRY"
	StoppedDisabled = "MQRQ_CHANNEL_STOPPED_DISABLED"
)

// The values of a switch.
const (
	enabled   = "ENABLED"
	exception = "EXCEPTION"
	noDisplay = "NODISPLAY"
)

type kind struct {
	attribute  string // The queue manager's switch. A kind without one is always on.
	alsoAt     string // A value of the switch, besides ENABLED, at which the kind is on.
	reason     int
	reasonName string
	limit      *limit // Nil for what only an administrator can cause.
}

var kinds = map[string]kind{
	QueueHigh: {"PERFMEV", "", 2224, "MQRC_Q_DEPTH_HIGH", states},
	QueueLow:  {"PERFMEV", "", 2225, "MQRC_Q_DEPTH_LOW", states},
	QueueFull: {"PERFMEV", "", 2053, "MQRC_Q_FULL", states},

	ChannelStarted:       {"CHLEV", "", 2282, "MQRC_CHANNEL_STARTED", states},
	ChannelStopped:       {"CHLEV", exception, 2283, "MQRC_CHANNEL_STOPPED", states},
	ChannelStoppedByUser: {"CHLEV", exception, 2279, "MQRC_CHANNEL_STOPPED_BY_USER", nil},

	MemberJoined:    {limit: states},
	MemberLeft:      {limit: states},
	MemberRemoved:   {limit: states},
	MemberDown:      {limit: states},
	MemberUp:        {limit: states},
	MemberSuspended: {limit: states},
	MemberResumed:   {limit: states},

	RefusedLogin:      {"AUTHOREV", "", 2035, "MQRC_NOT_AUTHORIZED", requests},
	RefusedAuthority:  {"AUTHOREV", "", 2035, "MQRC_NOT_AUTHORIZED", requests},
	RefusedConnection: {"CHLEV", exception, 2577, "MQRC_CHANNEL_BLOCKED", requests},
	RefusedWarning:    {"CHLEV", "", 2578, "MQRC_CHANNEL_BLOCKED_WARNING", requests},
	RefusedTLS:        {"SSLEV", "", 2371, "MQRC_CHANNEL_SSL_ERROR", requests},
	// These three have the reason of the call that failed.
	RefusedInhibited: {attribute: "INHIBTEV", limit: requests},
	RefusedLocal:     {attribute: "LOCALEV", limit: requests},
	RefusedRemote:    {attribute: "REMOTEEV", limit: requests},

	ConfigCreated:      {"CONFIGEV", "", 2367, "MQRC_CONFIG_CREATE_OBJECT", nil},
	ConfigChanged:      {"CONFIGEV", "", 2368, "MQRC_CONFIG_CHANGE_OBJECT", nil},
	ConfigDeleted:      {"CONFIGEV", "", 2369, "MQRC_CONFIG_DELETE_OBJECT", nil},
	ConfigReloaded:     {attribute: "CONFIGEV"},
	ConfigReloadFailed: {attribute: "CONFIGEV"},

	CommandRan:       {"CMDEV", noDisplay, 2412, "MQRC_COMMAND_MQSC", nil},
	CommandDisplayed: {"CMDEV", "", 2412, "MQRC_COMMAND_MQSC", requests},

	QMgrStarted:  {"STRSTPEV", "", 2222, "MQRC_Q_MGR_ACTIVE", nil},
	QMgrStopping: {"STRSTPEV", "", 2223, "MQRC_Q_MGR_NOT_ACTIVE", nil},
}

// Kinds lists the kinds in order.
func Kinds() []string { return slices.Sorted(maps.Keys(kinds)) }

// IsOn reports whether a queue manager with that definition has events of a kind.
func IsOn(qmgr object.Definition, name string) bool { return isOn(qmgr, name, "") }

func isOn(qmgr object.Definition, name, qualifier string) bool {
	k := kinds[name]
	if k.attribute == "" {
		return true
	}
	_, value, _ := qmgr.Lookup(k.attribute)
	word := value.String()
	return word == enabled || word == k.alsoAt && (name != ChannelStopped || qualifier != StoppedOK)
}

// Off lists the kinds that a filter selects and that are switched off, and gives the command that turns them on.
func Off(qmgr object.Definition, filter Filter) (off []string, command string) {
	var settings []string
	for _, name := range Kinds() {
		if filter.hasKind(name) && !IsOn(qmgr, name) {
			off, settings = append(off, name), append(settings, kinds[name].attribute+"("+enabled+")")
		}
	}
	if off == nil {
		return nil, ""
	}
	slices.Sort(settings)
	return off, "ALTER QMGR " + strings.Join(slices.Compact(settings), " ")
}

// Filter selects events. The zero value selects all.
type Filter struct {
	Kinds  []string // Kinds, or groups such as "queue".
	Object string   // A name, or the start of one and a *.
}

// IsKindOrGroup reports whether a name may be in Filter.Kinds.
func IsKindOrGroup(name string) bool {
	return name != "" && slices.ContainsFunc(Kinds(), Filter{Kinds: []string{name}}.hasKind)
}

// compact drops repeated kinds. A search holds the log's lock, for which a put may wait, so a caller must not be able to prolong it.
func (f Filter) compact() Filter {
	f.Kinds = slices.Compact(slices.Sorted(slices.Values(f.Kinds)))
	return f
}

func (f Filter) hasKind(name string) bool {
	return len(f.Kinds) == 0 || slices.ContainsFunc(f.Kinds, func(wanted string) bool { return topic.Within(name, wanted) })
}

func (f Filter) selects(e *Event) bool {
	start, generic := strings.CutSuffix(f.Object, "*")
	return f.hasKind(e.Kind) && (f.Object == "" || f.Object == e.Object || generic && strings.HasPrefix(e.Object, start))
}
