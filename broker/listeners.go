package broker

import (
	"errors"

	"github.com/ferrymq/ferry/broker/internal/channel/listener"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// openListeners comes before the file is applied, since a script may start a listener.
func (t *tenure) openListeners() (err error) {
	t.listeners, err = listener.Open(listener.Config{QMgr: t.qm, Mux: t.mux, Insecure: t.config.Insecure || t.certs != nil, Logger: t.config.Logger.Named("listener")})
	if err != nil {
		return err
	}
	t.closers = append(t.closers, t.listeners.Close)
	t.admin.UseListeners(t.listeners)
	return nil
}

// startFileListeners starts what the file has just defined or changed, so that a first start ends as later ones do.
func (t *tenure) startFileListeners() {
	for _, def := range t.qm.Definitions(object.Listeners) {
		if object.Control.Of(def) == object.ControlManual || def.IsTemplate() {
			continue
		}
		if err := t.listeners.Start(def.Name()); err != nil && !errors.Is(err, reason.ListenerRunning) {
			t.config.Logger.Named("listener").Error("listener did not start", "error", err)
		}
	}
}
