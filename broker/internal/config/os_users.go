package config

import (
	"fmt"
	"os/user"
	"strconv"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// readOSUsers takes names and numeric ids.
func (r *reader) readOSUsers(v value) error {
	for _, name := range v.texts {
		text := name
		if found, err := user.Lookup(name); err == nil {
			text = found.Uid
		}
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return fmt.Errorf("this machine has no user %s: give the name or the numeric id of an OS user", object.Quote(name))
		}
		r.file.OSUsers = append(r.file.OSUsers, uint32(id))
	}
	return nil
}
