package client

import "time"

// SharedDefinition is a queue or topic that a cluster defines once, for all the members that host it.
type SharedDefinition struct {
	Name string `json:"name"`
	// Type is local, alias, remote or topic.
	Type string `json:"type"`
	// Hosts are patterns of members' names. A deleted definition has none, and no Attributes.
	Hosts      []string   `json:"hosts"`
	Attributes Attributes `json:"attributes"`
	Deleted    bool       `json:"deleted,omitempty"`
	// Version counts the changes. The last was made at Updated by Author, whom the full repository AuthorizedBy admitted.
	Version      uint64    `json:"version"`
	Updated      time.Time `json:"updated"`
	Author       string    `json:"author,omitempty"`
	AuthorizedBy string    `json:"authorized_by"`
	// Instance says what has become of it on the member that answers: hosted, none, pending, clash, refused, leaving,
	// leftover or declined. Problem says what stands in the way there, and how to fix it.
	Instance string `json:"instance"`
	Problem  string `json:"problem,omitempty"`
	// ETag names this version of the definition. See [ChangeOptions].
	ETag string `json:"etag,omitempty"`
	// Warnings come with the answer to a change.
	Warnings []string `json:"warnings,omitempty"`
}

// SharedStatus says how far the members of a cluster have come with its shared definitions.
type SharedStatus struct {
	Definitions int `json:"definitions"`
	// Clashes, Refusals and Leftovers count the definitions that the member that answers has not followed to their end.
	Clashes   int            `json:"clashes"`
	Refusals  int            `json:"refusals"`
	Leftovers int            `json:"leftovers"`
	Members   []SharedMember `json:"members"`
}

// SharedMember is one member's progress with the shared definitions.
type SharedMember struct {
	Name string `json:"name"`
	// State is current, behind, declines, down, or older for a release without shared definitions.
	State string `json:"state"`
	// Problems counts the clashes, refusals and leftovers that the member's own status describes.
	Problems int `json:"problems"`
}
