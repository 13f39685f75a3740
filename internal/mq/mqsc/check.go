package mqsc

import (
	"slices"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Check validates a statement without a queue manager: its syntax, whether Ferry supports it, its attributes' ranges,
// and what would be kept without effect or refused. It assumes that the SYSTEM default objects are unaltered.
func (s Statement) Check() Result {
	cmd, err := s.Parse()
	if err != nil {
		return Failure(err)
	}
	if !cmd.rule.setsAttributes() {
		return Result{Warnings: cmd.Warnings}
	}
	// Without CHLTYPE the channel may be of any kind, so the command passes if it suits one. If it suits none, an error
	// about a value is more useful than one about a keyword of another kind.
	var failure error
	for _, form := range cmd.Forms() {
		warnings, err := cmd.checkOn(form)
		if err == nil {
			return Result{Warnings: slices.Concat(cmd.Warnings, warnings)}
		}
		if failure == nil || reason.Of(failure) == reason.ParameterSyntaxError && reason.Of(err) != reason.ParameterSyntaxError {
			failure = err
		}
	}
	return Failure(failure)
}

func (c Command) checkOn(form object.Definition) ([]string, error) {
	def, warnings, err := c.Apply(form.Renamed(c.Name))
	if err != nil {
		return nil, err
	}
	if c.Verb == "DEFINE" && c.Option("LIKE") == "" {
		return warnings, c.NameAt.Wrap(def.Validate())
	}
	return warnings, c.NameAt.Wrap(def.Conflict())
}
