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
	if d.Type() == QLocal && d.name == clusterTransmitQueue {
		if why := whyNotOnClusterTransmitQueue(a, v); why != "" {
			return why
		}
	}
	if support, why := a.SupportFor(v); support == Refused {
		return why
	}
	return ""
}

// whyNotOnClusterTransmitQueue refuses the values that would stop or limit cluster messages in IBM MQ. It accepts IBM MQ's
// own MAXDEPTH for that queue, and a raised MAXMSGL, which ask only that the queue be no obstacle.
func whyNotOnClusterTransmitQueue(a *Attribute, v Value) string {
	because := ", because " + unusedQueues[clusterTransmitQueue]
	switch k := a.Keyword; {
	case k == Put.keyword, k == Get.keyword:
		return "cluster messages would still flow" + because + ". Use STOP CHANNEL or SUSPEND QMGR"
	case k == MaxDepth.keyword && v.number < unlimited, k == MaxMsgLength.keyword && v.number < defaultMaxMessage,
		k == MaxFileSize.keyword, k == ExpiryCap.keyword, k == custom.keyword && customCap.MatchString(v.text):
		return "it would limit no cluster message" + because + ". Set it on that queue, which is SYSTEM.CLUSTER.TRANSMIT. and the channel's name"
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
