// Package replstatus has the status of a replicated queue manager, as its instances report it to clients. Package client
// exports and explains each type under the same name.
package replstatus

type InstanceRole string

// The roles. Instances also send them to each other.
const (
	InstanceActive  InstanceRole = "active"
	InstanceStandby InstanceRole = "standby"
	InstanceJoining InstanceRole = "joining"
	InstanceCopying InstanceRole = "copying"
	InstanceWaiting InstanceRole = "waiting"
	InstanceDown    InstanceRole = "down"
)

type Instance struct {
	Name    string       `json:"name"`
	Address string       `json:"address"`
	URL     string       `json:"url,omitempty"`
	Role    InstanceRole `json:"role"`
	Index   uint64       `json:"index"`
	Lag     uint64       `json:"lag"`
}

// Replication is the status of all instances, as one of them sees it.
type Replication struct {
	Instance  string     `json:"instance"`
	Active    string     `json:"active,omitempty"`
	Instances []Instance `json:"instances"`
	Warnings  []string   `json:"warnings"`
}
