package object

import (
	"fmt"
	"strconv"
)

// Key reads and writes one attribute as a Go value.
type Key[T any] struct {
	keyword   string
	*codec[T] // a pointer, so that keys can be compared
}

type codec[T any] struct {
	read  func(Value) T
	write func(T) []string
}

func (k Key[T]) Keyword() string { return k.keyword }

// Of returns the attribute's value, or the zero value if d has no such attribute.
func (k Key[T]) Of(d Definition) T {
	if d.schema != nil {
		if slot, ok := d.schema.slots[k.keyword]; ok {
			return k.read(d.values[slot])
		}
	}
	var zero T
	return zero
}

// With returns a copy of d with the value. It is for values that code chose, and panics if d has no
// such attribute or the value is out of range, since it could not be read back. Users' values go through Set.
func (k Key[T]) With(d Definition, value T) Definition {
	a, _, ok := d.Lookup(k.keyword)
	if !ok {
		panic(fmt.Sprintf("object: %s has no attribute %s", d, k.keyword))
	}
	v, err := a.parse(k.write(value))
	if err != nil {
		panic(fmt.Sprintf("object: %s: %v", d, err))
	}
	return d.with(d.schema.slots[k.keyword], v)
}

// IsNumber reports whether the value is a number. For a word such as NOLIMIT, Of returns zero.
func (k Key[T]) IsNumber(d Definition) bool {
	_, value, _ := d.Lookup(k.keyword)
	_, err := strconv.Atoi(value.text)
	return err == nil
}

func intKey(keyword string) Key[int] {
	return Key[int]{keyword, &codec[int]{func(v Value) int { return v.number }, func(n int) []string { return []string{strconv.Itoa(n)} }}}
}

func boolKey(keyword string) Key[bool] {
	return Key[bool]{keyword, &codec[bool]{Value.Bool, func(on bool) []string { return []string{strconv.FormatBool(on)} }}}
}

func textKey[T ~string](keyword string) Key[T] {
	return Key[T]{keyword, &codec[T]{func(v Value) T { return T(v.text) }, func(t T) []string { return []string{string(t)} }}}
}

func listKey(keyword string) Key[[]string] {
	return Key[[]string]{keyword, &codec[[]string]{Value.Items, func(items []string) []string { return items }}}
}

// Keys that several types share.
var (
	Transport       = textKey[string]("TRPTYPE")
	Description     = textKey[string]("DESCR")
	MaxMsgLength    = intKey("MAXMSGL") // bytes; on a channel, 0 means the queue manager's
	XmitQ           = textKey[string]("XMITQ")
	Cluster         = textKey[string]("CLUSTER")
	ClusterNamelist = textKey[string]("CLUSNL")
	ClusterRank     = intKey("CLWLRANK")
	ClusterPriority = intKey("CLWLPRTY")
	ClusterUseQueue = textKey[UseQueue]("CLWLUSEQ")
)

// Keys of the queue manager.
var (
	DeadQ              = textKey[string]("DEADQ")
	DefXmitQ           = textKey[string]("DEFXMITQ")
	MaxHandles         = intKey("MAXHANDS")
	MaxUncommitted     = intKey("MAXUMSGS")
	Repos              = textKey[string]("REPOS")
	ReposNamelist      = textKey[string]("REPOSNL")
	ClusterMaxChannels = intKey("CLWLMRUC")
	MaxProperties      = intKey("MAXPROPL") // bytes; see IsNumber
	TriggerInterval    = intKey("TRIGINT")  // milliseconds
)

// Keys of queues.
var (
	Put              = boolKey("PUT") // true if enabled
	Get              = boolKey("GET") // true if enabled
	DefPriority      = intKey("DEFPRTY")
	DefPersistent    = boolKey("DEFPSIST")
	DefBind          = textKey[Bind]("DEFBIND")
	ExpiryCap        = intKey("CAPEXPRY")          // tenths of a second; 0 is NOLIMIT
	NonPersistent    = textKey[string]("NPMCLASS") // NORMAL or HIGH
	FollowConsumers  = textKey[string]("CLWLCONS") // see Definition.FollowsConsumers
	ClusterGet       = textKey[string]("CLWLGET")  // see Definition.OffersGets
	MaxDepth         = intKey("MAXDEPTH")
	MaxFileSize      = intKey("MAXFSIZE") // megabytes; 0 is DEFAULT
	DepthHighLimit   = intKey("QDEPTHHI") // percent of MAXDEPTH
	DepthLowLimit    = intKey("QDEPTHLO") // percent of MAXDEPTH
	DepthHighEvents  = boolKey("QDPHIEV")
	DepthLowEvents   = boolKey("QDPLOEV")
	DepthMaxEvents   = boolKey("QDPMAXEV")
	DeliverySequence = textKey[Sequence]("MSGDLVSQ")
	Usage            = textKey[QueueUsage]("USAGE")
	Share            = boolKey("SHARE")
	DefShareOption   = textKey[ShareOption]("DEFSOPT")
	DefType          = textKey[DefinitionType]("DEFTYPE")
	BackoutThreshold = intKey("BOTHRESH")
	BackoutQueue     = textKey[string]("BOQNAME")
	StreamQueue      = textKey[string]("STREAMQ")
	StreamQuality    = textKey[string]("STRMQOS") // BESTEF or MUSTDUP
	Trigger          = boolKey("TRIGGER")
	TriggerType      = textKey[TriggerKind]("TRIGTYPE")
	TriggerDepth     = intKey("TRIGDPTH")
	TriggerPriority  = intKey("TRIGMPRI")
	TriggerData      = textKey[string]("TRIGDATA")
	InitQ            = textKey[string]("INITQ")
	ProcessName      = textKey[string]("PROCESS")
	RemoteName       = textKey[string]("RNAME")
	RemoteQMgr       = textKey[string]("RQMNAME")
	Target           = textKey[string]("TARGET")
)

// Keys of channels.
var (
	ChannelType          = textKey[ChannelKind]("CHLTYPE") // only to read: NewChannel sets it
	ConnName             = textKey[string]("CONNAME")
	BatchSize            = intKey("BATCHSZ")
	BatchLimit           = intKey("BATCHLIM") // kilobytes
	BatchInterval        = intKey("BATCHINT") // milliseconds
	HeartbeatInterval    = intKey("HBINT")    // seconds
	DisconnectInterval   = intKey("DISCINT")  // seconds
	ShortRetryCount      = intKey("SHORTRTY")
	ShortRetryInterval   = intKey("SHORTTMR") // seconds
	LongRetryCount       = intKey("LONGRTY")
	LongRetryInterval    = intKey("LONGTMR") // seconds
	MessageRetryCount    = intKey("MRRTY")
	MessageRetryInterval = intKey("MRTMR") // milliseconds
	NonPersistentSpeed   = textKey[Speed]("NPMSPEED")
	UseDLQ               = boolKey("USEDLQ")
	ClusterWeight        = intKey("CLWLWGHT")
	NetworkPriority      = intKey("NETPRTY")
	MessageCompression   = listKey("COMPMSG")
	HeaderCompression    = listKey("COMPHDR")
	SequenceWrap         = intKey("SEQWRAP")
	MaxInstances         = intKey("MAXINST")
	MaxClientInstances   = intKey("MAXINSTC")
	TopicRoot            = textKey[string]("TPROOT")
	TemporaryModel       = textKey[string]("TMPMODEL")
)

// Keys of processes and namelists.
var (
	ApplicationID   = textKey[string]("APPLICID")
	ApplicationType = textKey[string]("APPLTYPE") // a word such as UNIX, or a number
	EnvironmentData = textKey[string]("ENVRDATA")
	UserData        = textKey[string]("USERDATA")
	Names           = listKey("NAMES")
)

// Keys of listeners and services.
var (
	Control        = textKey[ControlMode]("CONTROL")
	Port           = intKey("PORT") // of a listener, 0 means DefaultPort
	IPAddress      = textKey[string]("IPADDR")
	ServiceType    = textKey[ServiceKind]("SERVTYPE")
	StartCommand   = textKey[string]("STARTCMD")
	StartArguments = textKey[string]("STARTARG")
	StopCommand    = textKey[string]("STOPCMD")
	StopArguments  = textKey[string]("STOPARG")
	Stdout         = textKey[string]("STDOUT")
	Stderr         = textKey[string]("STDERR")
)

// The types of the attributes that are a choice of words.
type (
	UseQueue       string // CLWLUSEQ
	Bind           string // DEFBIND
	Sequence       string // MSGDLVSQ
	QueueUsage     string // USAGE
	ShareOption    string // DEFSOPT
	DefinitionType string // DEFTYPE
	Speed          string // NPMSPEED
	TriggerKind    string // TRIGTYPE
	ControlMode    string // CONTROL
	ServiceKind    string // SERVTYPE
)

// The values of those attributes. One that no code tests for has no constant.
const (
	UseQueueQMgr  UseQueue = "QMGR"
	UseQueueLocal UseQueue = "LOCAL"
	BindNotFixed  Bind     = "NOTFIXED"
	SequenceFIFO  Sequence = "FIFO"

	UsageNormal QueueUsage = "NORMAL"
	UsageXmitQ  QueueUsage = "XMITQ"

	InputShared    ShareOption = "SHARED"
	InputExclusive ShareOption = "EXCL"

	Predefined       DefinitionType = "PREDEFINED"
	PermanentDynamic DefinitionType = "PERMDYN"
	TemporaryDynamic DefinitionType = "TEMPDYN"

	SpeedFast   Speed = "FAST"
	SpeedNormal Speed = "NORMAL"

	TriggerOnNone  TriggerKind = "NONE"
	TriggerOnFirst TriggerKind = "FIRST"
	TriggerOnEvery TriggerKind = "EVERY"
	TriggerOnDepth TriggerKind = "DEPTH"

	ControlManual ControlMode = "MANUAL"
	ControlQMgr   ControlMode = "QMGR"
	ServiceServer ServiceKind = "SERVER"
)
