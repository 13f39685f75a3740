//go:build shared

package corpus

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

// outcome is what became of a command.
type outcome string

const (
	succeeded      outcome = "succeeded"
	refusedTLS     outcome = "refused: TLS"
	refusedOther   outcome = "refused: exit, LDAP, transport or protocol"
	refusedProgram outcome = "refused: program not allowed"
	afterFailure   outcome = "needs an object whose definition failed"
	fromElsewhere  outcome = "needs an object or state from elsewhere"
	mistake        outcome = "mistake in the script"
	unexplained    outcome = "unexplained"
)

// The rules read the command's text for themselves, so that a fault in Ferry's parser cannot excuse itself.
var (
	head         = regexp.MustCompile(`^\s*(\w+)\s+(\w+)\s*(?:\(\s*('?)([^')]*))?`)
	asksForTLS   = regexp.MustCompile(`(?i)SSL(CIPH|PEER)\s*\(\s*'?\s*\w`)
	asksForOther = regexp.MustCompile(`(?i)EXIT\s*\(\s*'?\s*[^\s')]|(TRPTYPE|CHLTYPE|AUTHTYPE)\s*\(\s*(LU62|NETBIOS|SPX|MQTT|IDPWLDAP)`)
	legalName    = regexp.MustCompile(`^([A-Za-z0-9./_%]|\+\w+\+){1,48}$`)
	// builtIn are the names that a new queue manager must have.
	builtIn = regexp.MustCompile(`^SYSTEM\.(DEF|DEFAULT|AUTO|CLUSTER|CHANNEL|DEAD)\.`)
)

// history is what a script has done so far, by the names of objects.
type history struct {
	defined map[string]outcome
	started map[string]bool
}

type command struct{ text, verb, kind, name string }

func (h history) judge(text string, code reason.Code, answer string) outcome {
	c := command{text: text}
	if parts := head.FindStringSubmatch(text); parts != nil {
		c.verb, c.kind, c.name = strings.ToUpper(parts[1]), strings.ToUpper(parts[2]), strings.TrimSpace(parts[4])
		if parts[3] == "" {
			c.name = strings.ToUpper(c.name)
		}
	}
	o := succeeded
	if code != reason.None {
		o = cmp.Or(c.refusal(code, answer), h.consequence(c, code), unexplained)
	}
	switch {
	case c.defines() && h.defined[c.name] != succeeded:
		h.defined[c.name] = o
	case o != succeeded:
	case c.verb == "DELETE":
		delete(h.defined, c.name)
	case c.starts() || c.verb == "STOP":
		h.started[c.name] = c.starts()
	}
	return o
}

func (c command) defines() bool { return c.verb == "DEFINE" || c.verb == "DEF" }
func (c command) starts() bool  { return c.verb == "START" || c.verb == "STA" }

// refusal explains a failure by the command alone.
func (c command) refusal(code reason.Code, answer string) outcome {
	lacking := code == reason.NotSupported
	switch {
	case lacking && asksForTLS.MatchString(c.text) && strings.Contains(answer, "TLS"):
		return refusedTLS
	case lacking && asksForOther.MatchString(c.text):
		return refusedOther
	case code == reason.NotAuthorized && c.kind == "SERVICE":
		return refusedProgram
	case code == reason.ObjectNameError && !legalName.MatchString(c.name):
		return mistake
	case code == reason.ParameterSyntaxError && strings.Contains(c.text, "FAILEDDLAY("): // IBM's keyword is FAILDLAY.
		return mistake
	case code == reason.UnknownObjectName && strings.Contains(c.text, "+AUTOCL+") && strings.Contains(answer, "+AUTOCL+"):
		return fromElsewhere
	}
	return ""
}

// consequence explains a failure by what came before.
func (h history) consequence(c command, code reason.Code) outcome {
	definition, tried := h.defined[c.name]
	missing := code == reason.UnknownObjectName || code == reason.ChannelNotFound
	stopped := code == reason.ListenerStopped || code == reason.ServiceStopped || code == reason.ChannelNotActive
	switch {
	case missing && !c.defines() && tried && definition != succeeded:
		return afterFailure
	case missing && !c.defines() && !tried && c.name != "" && !builtIn.MatchString(c.name):
		return fromElsewhere
	case stopped && !h.started[c.name]:
		return fromElsewhere
	case code == reason.DefinitionExists && definition == succeeded:
		return mistake
	}
	return ""
}
