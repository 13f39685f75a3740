package repository

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
)

// A CONNAME may list several addresses, of which the member runs at one. It finds out which by calling them, and publishes
// that one first. So every other member, of any release, has the right address for gossip, look-ups and Raft.

// runningAt returns the declaration with address first in each receiver that lists it.
func (d Declaration) runningAt(address string) Declaration {
	d.Receivers = slices.Clone(d.Receivers)
	for i, r := range d.Receivers {
		if at := slices.Index(r.Addresses, address); at > 0 {
			d.Receivers[i].Addresses = slices.Concat([]string{address}, r.Addresses[:at], r.Addresses[at+1:])
		}
	}
	return d
}

// addresses returns those of the receiver whose first address the member advertises.
func (m memberRecord) addresses() []string {
	for _, receiver := range m.Receivers {
		if len(receiver.Addresses) > 0 {
			return receiver.Addresses
		}
	}
	return nil
}

// checkAddress calls this member at the address that it gives to the others. If that leads elsewhere, it tries the rest of
// its CONNAME.
func (l *contactLoop) checkAddress(snap *snapshot) {
	err := l.callSelf(snap, snap.address)
	if err != nil && l.config.Instance == "" {
		others := snap.declared.addresses()[1:]
		failures := make([]error, len(others))
		var calls sync.WaitGroup
		for i, address := range others {
			calls.Go(func() { failures[i] = l.callSelf(snap, address) })
		}
		calls.Wait()
		if i := slices.Index(failures, nil); i >= 0 {
			l.moveTo(others[i])
			return
		}
	}
	message := fmt.Sprintf("this queue manager listens on %s and cannot reach itself at the CONNAME of its CLUSRCVR, so others may not either", l.config.Mux.Addr())
	l.addressError.set(l.log, message, err)
	if err == nil {
		l.checkedPool = snap.gossipPool
	}
}

func (l *contactLoop) callSelf(snap *snapshot, address string) error {
	hello, err := l.client.hello(l.tasks.Context(), address)
	switch {
	case l.guard.isDuplicate(hello):
		l.guard.yieldTo(hello, address)
		return ErrCopy
	case err == nil && hello.QMID != snap.qmid:
		return fmt.Errorf("%s is the address of %s", address, cmp.Or(hello.Name, "something else"))
	}
	return err
}

// moveTo declares the member again, as running at another of its addresses.
func (r *Repository) moveTo(address string) {
	r.declaring.Lock()
	r.runsAt = address
	r.storeDeclaration()
	r.declaring.Unlock()
	r.tracker.refresh()
}

// storeDeclaration encodes the last declaration. The caller holds declaring.
func (r *Repository) storeDeclaration() {
	d, own := r.declaration, &r.tracker.inputs.declared
	if r.config.Instance == "" { // The instances of a replicated queue manager publish the same records, whichever is active.
		d = d.runningAt(cmp.Or(r.runsAt, r.ownState.read().Address))
	}
	own.Store(newOwnRecords(r.config, d, own.Load()))
}
