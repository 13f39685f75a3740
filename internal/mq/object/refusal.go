package object

import (
	"fmt"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

// WhyRefused says why d may not be given the value v of its attribute a. It is empty if it may.
func (d Definition) WhyRefused(a *Attribute, v Value) string {
	if v == a.Default || d.isDefaultFor(a, v) {
		return ""
	}
	if d.Type() == QLocal && d.name == clusterTransmitQueue && (a.Keyword == Put.keyword || a.Keyword == Get.keyword) {
		return "cluster messages would still flow, because " + unusedQueues[d.name] + ". Use STOP CHANNEL or SUSPEND QMGR"
	}
	if support, why := a.SupportFor(v); support == Refused {
		return why
	}
	return ""
}

func (d Definition) checkAccepted(a *Attribute, v Value) error {
	if why := d.WhyRefused(a, v); why != "" {
		return reason.Errorf(reason.NotSupported, "%s is refused: %s", a.Format(v), why)
	}
	return nil
}

// RefusedValues returns a warning for each value of d that Set refuses. Only a definition that an earlier release stored,
// or a copy of one, can have such a value.
func (d Definition) RefusedValues() (warnings []string) {
	for a, v := range d.All() {
		if why := d.WhyRefused(a, v); why != "" {
			warnings = append(warnings, fmt.Sprintf("%s of %s has no effect: %s. Alter it to %s", a.Format(v), d, why, a.Format(a.Default)))
		}
	}
	return warnings
}
