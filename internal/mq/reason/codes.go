package reason

// The reason codes. Numbers and names are IBM MQ's.
const (
	None                    Code = 0
	AliasBaseTypeError      Code = 2001
	BackedOut               Code = 2003
	ConnectionBroken        Code = 2009
	ExpiryError             Code = 2013
	GetInhibited            Code = 2016
	HandleNotAvailable      Code = 2017
	SyncpointLimitReached   Code = 2024
	DescriptorError         Code = 2026
	MissingReplyToQueue     Code = 2027
	MessageTooBigForQueue   Code = 2030
	MessageTooBigForQMgr    Code = 2031
	NoMessageAvailable      Code = 2033
	NotAuthorized           Code = 2035
	ObjectChanged           Code = 2041
	ObjectInUse             Code = 2042
	ObjectTypeError         Code = 2043
	OptionNotValidForType   Code = 2045
	OptionsError            Code = 2046
	PersistentNotAllowed    Code = 2048
	PriorityError           Code = 2050
	PutInhibited            Code = 2051
	QueueDeleted            Code = 2052
	QueueFull               Code = 2053
	QueueNotEmpty           Code = 2055
	SpaceNotAvailable       Code = 2056
	QMgrNameError           Code = 2058
	QMgrNotAvailable        Code = 2059
	UnknownAliasBase        Code = 2082
	UnknownObjectName       Code = 2085
	UnknownRemoteQMgr       Code = 2087
	XmitQueueTypeError      Code = 2091
	XmitQueueUsageError     Code = 2092
	ObjectAlreadyExists     Code = 2100
	ObjectDamaged           Code = 2101
	ResourceProblem         Code = 2102
	FormatError             Code = 2110
	ParticipantNotAvailable Code = 2122
	OutcomePending          Code = 2124
	ObjectNameError         Code = 2152
	QMgrQuiescing           Code = 2161
	RemoteQueueNameError    Code = 2184
	ClusterResolutionError  Code = 2189
	Unexpected              Code = 2195
	UnknownXmitQueue        Code = 2196
	UnknownDefaultXmitQueue Code = 2197
	MessageTooBigForChannel Code = 2218
	TransmissionHeaderError Code = 2260
	ClusterPutInhibited     Code = 2268
	NotSupported            Code = 2298
	RFHError                Code = 2334
	RFHStringError          Code = 2335
	RFHCommandError         Code = 2336
	RFHParmError            Code = 2337
	RFHDuplicateParm        Code = 2338
	RFHParmMissing          Code = 2339
	BackoutThresholdReached Code = 2362
	TopicStringError        Code = 2425
	NoSubscription          Code = 2428
	SubscriptionInUse       Code = 2429
	SubAlreadyExists        Code = 2432
	DurabilityNotAllowed    Code = 2436
	NoRetainedMessage       Code = 2437
	SubNameError            Code = 2440
	PropertyNameError       Code = 2442
	SelectorSyntaxError     Code = 2459
	PropertyTypeError       Code = 2473
	PropertiesTooBig        Code = 2478
	PutNotRetained          Code = 2479
	PublicationFailure      Code = 2502
	SubInhibited            Code = 2503
	TopicNotAlterable       Code = 2510
	PubSubInhibited         Code = 2531
	ChannelNotAvailable     Code = 2537
	HostNotAvailable        Code = 2538
	UnknownChannelName      Code = 2540
	CommandFailed           Code = 3008
	ChannelStatusNotFound   Code = 3065
	StreamError             Code = 3071
	TopicError              Code = 3072
	NotRegistered           Code = 3073
	CommandQMgrNameError    Code = 3074
	IncorrectStream         Code = 3075
	CommandQueueNameError   Code = 3076
	NoRetainedUpdate        Code = 3077
	DuplicateIdentity       Code = 3078
	IncorrectQueue          Code = 3079
	CorrelIDError           Code = 3080
	UnknownStream           Code = 3082
	RegOptionsError         Code = 3083
	PubOptionsError         Code = 3084
	DelOptionsError         Code = 3087
	ParameterSyntaxError    Code = 3097
	DuplicateSubscription   Code = 3152
	CommandSubNameError     Code = 3153
	SubIdentityError        Code = 3154
	CommandSubInUse         Code = 3155
	SubscriptionLocked      Code = 3156
	AlreadyJoined           Code = 3157
	ListenerRunning         Code = 3249
	ServiceRunning          Code = 3251
	ServiceStopped          Code = 3253
	ListenerStopped         Code = 3268
	DefinitionExists        Code = 4001
	DefinitionWrongType     Code = 4002
	LikeWrongType           Code = 4003
	AttributeValueError     Code = 4005
	ListenerNotStarted      Code = 4020
	ChannelInDoubt          Code = 4025
	ChannelInUse            Code = 4031
	ChannelNotFound         Code = 4032
	ChannelNotActive        Code = 4064
)

var table = map[Code]struct{ name, meaning string }{
	None:                    {"MQRC_NONE", "no error"},
	AliasBaseTypeError:      {"MQRC_ALIAS_BASE_Q_TYPE_ERROR", "the alias names an object that cannot be its target"},
	BackedOut:               {"MQRC_BACKED_OUT", "the unit of work was backed out"},
	ConnectionBroken:        {"MQRC_CONNECTION_BROKEN", "the connection was lost"},
	ExpiryError:             {"MQRC_EXPIRY_ERROR", "the expiry is not valid"},
	GetInhibited:            {"MQRC_GET_INHIBITED", "gets from the queue are disabled"},
	HandleNotAvailable:      {"MQRC_HANDLE_NOT_AVAILABLE", "the connection has as many handles as MAXHANDS allows"},
	SyncpointLimitReached:   {"MQRC_SYNCPOINT_LIMIT_REACHED", "the unit of work holds more than MAXUMSGS messages"},
	DescriptorError:         {"MQRC_MD_ERROR", "a field of the message descriptor is not valid"},
	MissingReplyToQueue:     {"MQRC_MISSING_REPLY_TO_Q", "a request or a report option needs a reply-to queue"},
	MessageTooBigForQueue:   {"MQRC_MSG_TOO_BIG_FOR_Q", "the message is longer than the queue's MAXMSGL"},
	MessageTooBigForQMgr:    {"MQRC_MSG_TOO_BIG_FOR_Q_MGR", "the message is longer than the queue manager's MAXMSGL"},
	NoMessageAvailable:      {"MQRC_NO_MSG_AVAILABLE", "no message matches"},
	NotAuthorized:           {"MQRC_NOT_AUTHORIZED", "the caller may not do this"},
	ObjectChanged:           {"MQRC_OBJECT_CHANGED", "the object is not the version that the change expects"},
	ObjectInUse:             {"MQRC_OBJECT_IN_USE", "the object is in use"},
	ObjectTypeError:         {"MQRC_OBJECT_TYPE_ERROR", "the object is of another type"},
	OptionNotValidForType:   {"MQRC_OPTION_NOT_VALID_FOR_TYPE", "this kind of queue does not allow the operation"},
	OptionsError:            {"MQRC_OPTIONS_ERROR", "the options are not valid"},
	PersistentNotAllowed:    {"MQRC_PERSISTENT_NOT_ALLOWED", "a temporary queue takes no persistent message"},
	PriorityError:           {"MQRC_PRIORITY_ERROR", "the priority is not between 0 and 9"},
	PutInhibited:            {"MQRC_PUT_INHIBITED", "puts to the queue are disabled"},
	QueueDeleted:            {"MQRC_Q_DELETED", "the queue was deleted"},
	QueueFull:               {"MQRC_Q_FULL", "the queue holds MAXDEPTH messages"},
	QueueNotEmpty:           {"MQRC_Q_NOT_EMPTY", "the queue still holds messages"},
	SpaceNotAvailable:       {"MQRC_Q_SPACE_NOT_AVAILABLE", "the disk is nearly full"},
	QMgrNameError:           {"MQRC_Q_MGR_NAME_ERROR", "this is another queue manager"},
	QMgrNotAvailable:        {"MQRC_Q_MGR_NOT_AVAILABLE", "the queue manager is not running"},
	UnknownAliasBase:        {"MQRC_UNKNOWN_ALIAS_BASE_Q", "the alias's target does not exist"},
	UnknownObjectName:       {"MQRC_UNKNOWN_OBJECT_NAME", "no object has that name"},
	UnknownRemoteQMgr:       {"MQRC_UNKNOWN_REMOTE_Q_MGR", "no route leads to that queue manager"},
	XmitQueueTypeError:      {"MQRC_XMIT_Q_TYPE_ERROR", "the transmission queue is not a local queue"},
	XmitQueueUsageError:     {"MQRC_XMIT_Q_USAGE_ERROR", "the queue lacks USAGE(XMITQ)"},
	ObjectAlreadyExists:     {"MQRC_OBJECT_ALREADY_EXISTS", "an object has that name already"},
	ObjectDamaged:           {"MQRC_OBJECT_DAMAGED", "stored data is damaged"},
	ResourceProblem:         {"MQRC_RESOURCE_PROBLEM", "a limit on resources was reached"},
	FormatError:             {"MQRC_FORMAT_ERROR", "the body is not in the format that it claims"},
	ParticipantNotAvailable: {"MQRC_PARTICIPANT_NOT_AVAILABLE", "a database cannot take part"},
	OutcomePending:          {"MQRC_OUTCOME_PENDING", "the outcome is not known yet"},
	ObjectNameError:         {"MQRC_OBJECT_NAME_ERROR", "the name is not valid"},
	QMgrQuiescing:           {"MQRC_Q_MGR_QUIESCING", "the queue manager is stopping"},
	RemoteQueueNameError:    {"MQRC_REMOTE_Q_NAME_ERROR", "the remote queue definition leads to no queue"},
	ClusterResolutionError:  {"MQRC_CLUSTER_RESOLUTION_ERROR", "no full repository answers"},
	Unexpected:              {"MQRC_UNEXPECTED_ERROR", "an unexpected error"},
	UnknownXmitQueue:        {"MQRC_UNKNOWN_XMIT_Q", "the transmission queue does not exist"},
	UnknownDefaultXmitQueue: {"MQRC_UNKNOWN_DEF_XMIT_Q", "the default transmission queue does not exist"},
	MessageTooBigForChannel: {"MQRC_MSG_TOO_BIG_FOR_CHANNEL", "the message is longer than the channel's MAXMSGL"},
	TransmissionHeaderError: {"MQRC_XQH_ERROR", "a message on a transmission queue has no destination"},
	ClusterPutInhibited:     {"MQRC_CLUSTER_PUT_INHIBITED", "puts are disabled on every instance of the cluster queue"},
	NotSupported:            {"MQRC_FUNCTION_NOT_SUPPORTED", "Ferry does not do this"},
	RFHError:                {"MQRC_RFH_ERROR", "the MQRFH header is not valid"},
	RFHStringError:          {"MQRC_RFH_STRING_ERROR", "the header's NameValueString is not valid"},
	RFHCommandError:         {"MQRC_RFH_COMMAND_ERROR", "the header names no known command"},
	RFHParmError:            {"MQRC_RFH_PARM_ERROR", "a parameter does not belong to the command, or has a bad value"},
	RFHDuplicateParm:        {"MQRC_RFH_DUPLICATE_PARM", "a parameter is given twice"},
	RFHParmMissing:          {"MQRC_RFH_PARM_MISSING", "the command lacks a parameter"},
	BackoutThresholdReached: {"MQRC_BACKOUT_THRESHOLD_REACHED", "the message was backed out BOTHRESH times"},
	TopicStringError:        {"MQRC_TOPIC_STRING_ERROR", "the topic string is not valid"},
	NoSubscription:          {"MQRC_NO_SUBSCRIPTION", "no subscription has that name"},
	SubscriptionInUse:       {"MQRC_SUBSCRIPTION_IN_USE", "the subscription has a consumer"},
	SubAlreadyExists:        {"MQRC_SUB_ALREADY_EXISTS", "a different subscription has that name"},
	DurabilityNotAllowed:    {"MQRC_DURABILITY_NOT_ALLOWED", "the topic takes no durable subscriptions"},
	NoRetainedMessage:       {"MQRC_NO_RETAINED_MSG", "the topic has no retained publication"},
	SubNameError:            {"MQRC_SUB_NAME_ERROR", "the subscription's name is not valid"},
	PropertyNameError:       {"MQRC_PROPERTY_NAME_ERROR", "a property's name is not valid"},
	SelectorSyntaxError:     {"MQRC_SELECTOR_SYNTAX_ERROR", "the selector is not valid"},
	PropertyTypeError:       {"MQRC_PROPERTY_TYPE_ERROR", "a property's type or value is not valid"},
	PropertiesTooBig:        {"MQRC_PROPERTIES_TOO_BIG", "the properties are longer than the queue manager's MAXPROPL"},
	PutNotRetained:          {"MQRC_PUT_NOT_RETAINED", "the publication cannot be retained"},
	PublicationFailure:      {"MQRC_PUBLICATION_FAILURE", "a subscriber that must get the publication cannot"},
	SubInhibited:            {"MQRC_SUB_INHIBITED", "subscriptions to the topic are disabled"},
	TopicNotAlterable:       {"MQRC_TOPIC_NOT_ALTERABLE", "the topic of a subscription or a topic object cannot change"},
	PubSubInhibited:         {"MQRC_PUBSUB_INHIBITED", "publish/subscribe is disabled"},
	ChannelNotAvailable:     {"MQRC_CHANNEL_NOT_AVAILABLE", "the channel that governs the client is stopped, or has as many instances as it allows"},
	HostNotAvailable:        {"MQRC_HOST_NOT_AVAILABLE", "nothing answers at that address"},
	UnknownChannelName:      {"MQRC_UNKNOWN_CHANNEL_NAME", "the partner has no channel of that name"},
	CommandFailed:           {"MQRCCF_COMMAND_FAILED", "the command failed"},
	ChannelStatusNotFound:   {"MQRCCF_CHL_STATUS_NOT_FOUND", "the channel has no status"},
	StreamError:             {"MQRCCF_STREAM_ERROR", "the stream's name is not valid"},
	TopicError:              {"MQRCCF_TOPIC_ERROR", "the command's topic is not valid"},
	NotRegistered:           {"MQRCCF_NOT_REGISTERED", "no such registration exists"},
	CommandQMgrNameError:    {"MQRCCF_Q_MGR_NAME_ERROR", "the command's queue manager is not valid"},
	IncorrectStream:         {"MQRCCF_INCORRECT_STREAM", "the command belongs to another stream"},
	CommandQueueNameError:   {"MQRCCF_Q_NAME_ERROR", "the command's queue is not valid"},
	NoRetainedUpdate:        {"MQRCCF_NO_RETAINED_MSG", "no retained publication matches the request"},
	DuplicateIdentity:       {"MQRCCF_DUPLICATE_IDENTITY", "another user has that identity"},
	IncorrectQueue:          {"MQRCCF_INCORRECT_Q", "the command belongs on another queue"},
	CorrelIDError:           {"MQRCCF_CORREL_ID_ERROR", "CorrelAsId needs a correlation id"},
	UnknownStream:           {"MQRCCF_UNKNOWN_STREAM", "no stream has that name"},
	RegOptionsError:         {"MQRCCF_REG_OPTIONS_ERROR", "the registration options are not valid"},
	PubOptionsError:         {"MQRCCF_PUB_OPTIONS_ERROR", "the publication options are not valid"},
	DelOptionsError:         {"MQRCCF_DEL_OPTIONS_ERROR", "the deletion options are not valid"},
	ParameterSyntaxError:    {"MQRCCF_PARM_SYNTAX_ERROR", "the command has a syntax error"},
	DuplicateSubscription:   {"MQRCCF_DUPLICATE_SUBSCRIPTION", "the subscription exists under another name"},
	CommandSubNameError:     {"MQRCCF_SUB_NAME_ERROR", "the command's subscription name is not valid"},
	SubIdentityError:        {"MQRCCF_SUB_IDENTITY_ERROR", "the subscription identity is missing or not known"},
	CommandSubInUse:         {"MQRCCF_SUBSCRIPTION_IN_USE", "other identities have joined the subscription"},
	SubscriptionLocked:      {"MQRCCF_SUBSCRIPTION_LOCKED", "another identity has the subscription to itself"},
	AlreadyJoined:           {"MQRCCF_ALREADY_JOINED", "the identity has joined already"},
	ListenerRunning:         {"MQRCCF_LISTENER_RUNNING", "the listener is running"},
	ServiceRunning:          {"MQRCCF_SERVICE_RUNNING", "the service is running"},
	ServiceStopped:          {"MQRCCF_SERVICE_STOPPED", "the service is not running"},
	ListenerStopped:         {"MQRCCF_LISTENER_STOPPED", "the listener is not running"},
	DefinitionExists:        {"MQRCCF_OBJECT_ALREADY_EXISTS", "the object is defined already"},
	DefinitionWrongType:     {"MQRCCF_OBJECT_WRONG_TYPE", "an object of another type has that name"},
	LikeWrongType:           {"MQRCCF_LIKE_OBJECT_WRONG_TYPE", "LIKE names an object of another type"},
	AttributeValueError:     {"MQRCCF_ATTR_VALUE_ERROR", "an attribute's value is not valid"},
	ListenerNotStarted:      {"MQRCCF_LISTENER_NOT_STARTED", "the listener cannot start"},
	ChannelInDoubt:          {"MQRCCF_CHANNEL_INDOUBT", "the channel has a batch in doubt"},
	ChannelInUse:            {"MQRCCF_CHANNEL_IN_USE", "the channel is active"},
	ChannelNotFound:         {"MQRCCF_CHANNEL_NOT_FOUND", "no channel has that name"},
	ChannelNotActive:        {"MQRCCF_CHANNEL_NOT_ACTIVE", "the channel is not active"},
}
