package metrics

import "github.com/ferrymq/ferry/client"

func (out samples) reload(last client.ReloadAttempt) {
	out.flag("config_reload_failed", last.Error != "", "1 if the last reload of the configuration failed, until one succeeds.")
	if !last.At.IsZero() {
		out.gauge("config_reload_timestamp_seconds", float64(last.At.Unix()), "When the configuration was last reloaded, with success or not.")
	}
}

func (out samples) drift(differences []string) {
	out.gauge("config_drift", float64(len(differences)), "Differences between the running definitions and the configuration, which ferry plan lists.")
}
