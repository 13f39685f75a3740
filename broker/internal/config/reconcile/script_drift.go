package reconcile

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// scriptsDecide reports whether the scripts set an attribute of an object, or delete the object.
func (r *Reconciler) scriptsDecide(def object.Definition, keyword string) bool {
	script := r.scripted[config.Key(def)]
	_, given := script.Values[keyword]
	return given || script.deletes
}

// isDeletedByOperator reports that an object which the scripts define is gone. A name with an insert, such as +QMNAME+, is not
// the one that the object has.
func (r *Reconciler) isDeletedByOperator(script scriptRecord) bool {
	_, exists := r.current(script.target)
	return script.endsDefined && !exists && !strings.Contains(script.target.Name(), "+")
}

// driftedValues returns the scripts' values that the object does not have.
func (r scriptRecord) driftedValues(current object.Definition) map[string]object.Value {
	drifted := make(map[string]object.Value)
	for keyword := range r.Values {
		if wanted, valid := r.value(current, keyword); valid && wanted != valueOf(current, keyword) {
			drifted[keyword] = wanted
		}
	}
	return drifted
}

// controlDrift says how a channel's state differs from what the scripts have asked, if it does.
func (r *Reconciler) controlDrift(script scriptRecord, channel object.Definition) string {
	if script.control == "" {
		return ""
	}
	switch _, stopped := r.controlState(channel.Name()); {
	case script.control == "START" && stopped:
		return fmt.Sprintf("%s has been stopped; the script starts it", channel)
	case script.control == "STOP" && !stopped:
		return fmt.Sprintf("%s has been started; the script stops it", channel)
	}
	return ""
}

func (r *Reconciler) scriptDrift() (drift []string) {
	for _, key := range slices.Sorted(maps.Keys(r.scripted)) {
		script := r.scripted[key]
		current, exists := r.current(script.target)
		if r.isDeletedByOperator(script) {
			drift = append(drift, fmt.Sprintf("%s is in a script, but has been deleted", script.target))
		}
		if !exists {
			continue
		}
		drifted := script.driftedValues(current)
		for _, keyword := range slices.Sorted(maps.Keys(drifted)) {
			row, v, _ := current.Lookup(keyword)
			drift = append(drift, fmt.Sprintf("%s has %s; the script says %s", current, row.Format(v), row.Format(drifted[keyword])))
		}
		if state := r.controlDrift(script, current); state != "" {
			drift = append(drift, state)
		}
	}
	return drift
}

// undoScriptDrift gives the objects the scripts' values and states again.
func (r *Reconciler) undoScriptDrift(ctx context.Context) error {
	for _, key := range slices.Sorted(maps.Keys(r.scripted)) {
		script := r.scripted[key]
		current, exists := r.current(script.target)
		if !exists {
			continue
		}
		_, err := r.alter(ctx, script.at, current, script.driftedValues(current))
		if err == nil && r.controlDrift(script, current) != "" {
			_, err = r.control(ctx, current, script.at, script.control == "START")
		}
		if err != nil {
			return err
		}
	}
	return nil
}
