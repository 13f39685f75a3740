package client

import "time"

// ReloadAttempt is the latest attempt to reload the configuration. It is zero if there has been none since the start.
type ReloadAttempt struct {
	At time.Time `json:"at"`
	// Error says why the configuration was refused, or which changes could not be applied. It is blank after a success.
	Error string `json:"error,omitempty"`
}
