package table

// Name names a table in the journal. The texts are part of the disk format, and never change.
type Name struct{ stored string }

// Every table is listed here. Its record's type is with the package that uses it.
var (
	// One queue manager
	Identity        = Name{"identity"}
	Definitions     = Name{"definitions"}
	SystemObjects   = Name{"system objects"}
	GroupBindings   = Name{"group bindings"}
	IdempotencyKeys = Name{"idempotency keys"}
	SendIDs         = Name{"send ids"}
	PreparedUnits   = Name{"prepared units"}
	Runs            = Name{"runs"}

	// The progress of loads and moves
	Loads         = Name{"loads"}
	LoadedRecords = Name{"loaded records"}
	Moves         = Name{"moves"}
	Cleared       = Name{"cleared"} // The times at which queues were cleared, which ends the progress of their loads.

	// Security
	AuthorityRecords   = Name{"authority records"}
	ChannelAuthRecords = Name{"channel authentication records"}

	// Channels
	ChannelBatches    = Name{"channel batches"}
	ChannelConfirmed  = Name{"channel confirmed"}
	ChannelReceived   = Name{"channel received"}
	ChannelNumberings = Name{"channel numberings"}
	ChannelPartners   = Name{"channel partners"}
	ChannelRequests   = Name{"channel orders"}

	// XA
	XABranches         = Name{"xa branches"}
	XAOutcomes         = Name{"xa outcomes"}
	XADecisions        = Name{"decisions"}
	XADroppedDecisions = Name{"dropped decisions"}
	XARollbacks        = Name{"rollbacks"}

	// Clusters
	ClusterOwnState    = Name{"cluster ledgers"}
	ClusterSuspensions = Name{"cluster suspensions"}
	ClusterNotes       = Name{"cluster notes"}
	ClusterNotesSeen   = Name{"cluster notes seen"}
	MembersReported    = Name{"members reported"}
	SharedRecords      = Name{"shared records"}

	// Publish/subscribe
	Subscriptions        = Name{"subscriptions"}
	RetainedPublications = Name{"retained publications"}
	Publishers           = Name{"publishers"}
	ProxySubscriptions   = Name{"proxy subscriptions"}
	Hierarchy            = Name{"hierarchy"}
	ClusterTopics        = Name{"cluster topics"}

	// Sessions
	CommitOutcomes        = Name{"http commits"}
	CommitOutcomesHorizon = Name{"http commits horizon"}

	// The configuration file
	AppliedFiles    = Name{"applied files"}
	AppliedObjects  = Name{"applied objects"}
	AppliedRecords  = Name{"applied security records"}
	AppliedCommands = Name{"applied commands"}
	ScriptedObjects = Name{"scripted objects"}
	AppliedShared   = Name{"applied shared definitions"}

	// The queues on which messages wait for their targets
	WaitingOfChannels      = Name{"waiting queues of channels"}
	WaitingOfSenders       = Name{"waiting queues of senders"}
	WaitingOfSubscriptions = Name{"waiting queues of subscriptions"}
	WaitingOfPartners      = Name{"waiting queues of partners"}
)
