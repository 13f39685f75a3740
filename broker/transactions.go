package broker

import (
	"github.com/ferrymq/ferry/broker/internal/frontdoor/httpapi"
	"github.com/ferrymq/ferry/broker/internal/xa"
)

func (t *tenure) openTransactions() (err error) {
	if t.resource, err = xa.OpenResource(t.qm); err != nil {
		return err
	}
	t.closers.add(t.resource.Close)
	if t.coordinator, err = xa.OpenCoordinator(t.qm, t.config.fileOrNone().Databases, httpapi.UnitOutcomes(t.qm), t.config.Logger.Named("xa")); err == nil {
		t.closers.add(t.coordinator.Close)
	}
	return err
}
