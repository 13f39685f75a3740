package config

import (
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/ferrymq/ferry/internal/mq/dlqrules"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/program/launch"
)

// DeadLetterHandler is a rules table that runs with the node.
type DeadLetterHandler struct {
	Rules dlqrules.Table
	Queue string // If it is blank, the rules choose the queue.

	rulesName string // It orders the handlers.
}

func (r *reader) readAllowProgram(block *hclsyntax.Block) {
	var command launch.AllowedCommand
	r.readRequiring(block, "command", `["/path/to/program", "argument"]`, map[string]setter{
		"command": func(v value) error {
			if len(v.texts) == 0 || strings.TrimSpace(v.texts[0]) == "" || v.texts[0] == launch.AnyArgument || v.texts[0] == launch.AnyArguments {
				return errors.New("command must begin with the path of one program")
			}
			if slices.Contains(v.texts[:len(v.texts)-1], launch.AnyArguments) {
				return errors.New(`"..." stands for all further arguments, so it must come last; "*" stands for one`)
			}
			command.Line = append([]string{r.file.Allowed.Resolve(v.texts[0])}, v.texts[1:]...)
			return nil
		},
		"secrets": r.secret(listSetter(&command.Secrets, checkVariable)),
	})
	r.file.Allowed.Commands = append(r.file.Allowed.Commands, command)
}

var isVariable = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*=[^\x00]*$`).MatchString

// checkVariable does not repeat the text, which may be a secret.
func checkVariable(text string) error {
	if !isVariable(text) {
		return errors.New(`secrets takes environment variables as NAME=VALUE, such as ["FERRY_TOKEN=${file("job.token")}"]`)
	}
	return nil
}

func (r *reader) readAllowOutput(block *hclsyntax.Block) {
	allowed := &r.file.Allowed
	r.readRequiring(block, "file", `"/var/log/service.log"`, map[string]setter{"file": func(v value) error {
		path, err := v.text()
		allowed.Outputs = append(allowed.Outputs, allowed.Resolve(path))
		return err
	}})
}

func (r *reader) readTriggerMonitor(block *hclsyntax.Block) {
	queue := object.DefaultInitQ
	r.readSettings(block.Type, block.Body, map[string]setter{"queue": nameSetter(object.QLocal, &queue)}, nil)
	if queue == object.ChannelInitQ {
		r.failf(placeOf(block.TypeRange), "%s needs no monitor, since the queue manager starts triggered channels itself: remove the block", queue)
	}
	r.file.TriggerMonitors = append(r.file.TriggerMonitors, queue)
}

func (r *reader) readDeadLetterHandler(block *hclsyntax.Block) {
	var handler DeadLetterHandler
	r.readRequiring(block, "rules", `"dlq.rules"`, map[string]setter{"queue": nameSetter(object.QLocal, &handler.Queue), "rules": func(v value) error {
		path, err := v.path()
		if err == nil {
			handler.Rules, handler.rulesName = r.readRules(r.resolve(path), v), filepath.Base(path)
		}
		return err
	}})
	r.file.DeadLetterHandlers = append(r.file.DeadLetterHandlers, handler)
}

// readRules reads a dead-letter handler's rules table, and reports each of its faults at its own line.
func (r *reader) readRules(path string, naming value) (rules dlqrules.Table) {
	text, err := readText(naming.inputs.Text, path)
	if err != nil {
		r.failf(naming.at, "cannot read the rules: %v", err)
		return rules
	}
	rules, err = dlqrules.Parse(text)
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, fault := range joined.Unwrap() {
			r.failCommand(Place{path, 1, 1}, mqsc.Failure(fault))
		}
	} else if err != nil {
		r.failCommand(Place{path, 1, 1}, mqsc.Failure(err))
	}
	for _, warning := range rules.Warnings {
		r.file.Warnings = append(r.file.Warnings, path+": "+warning)
	}
	return rules
}
