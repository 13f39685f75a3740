package object

// ground is why keeping an attribute without effect cannot mislead about safety, limits or data. An attribute that has
// no such ground is honoured or refused.
type ground struct{ name, meaning string }

var (
	absentFeature = ground{"absent feature", "It adjusts something that Ferry does not have, and that nothing can use unnoticed."}
	tuning        = ground{"tuning", "It affects only speed or the use of resources. The same messages arrive, and the same callers get in."}
	safer         = ground{"safer", "Whatever the value, Ferry does at least as much for safety and data as it asks."}
	reporting     = ground{"reporting", "It only asks for records of what happens. Ferry has its log, audit log and metrics for that."}
	fileDecides   = ground{"the file decides", "The configuration file has this setting, and a caller that relies on another value cannot connect."}
	note          = ground{"note", "IBM MQ does not act on it either."}
)
