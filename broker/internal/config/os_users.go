package config

import (
	"errors"
	"fmt"
	"os/user"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/transport/osuser"
)

// readOSUsers takes names and numeric ids. It also splits at commas, so that one environment variable can hold the list.
func (r *reader) readOSUsers(v value) error {
	if !osuser.Supported {
		return errors.New("os_users needs Linux, since other systems do not tell who has connected: remove it, and add user blocks")
	}
	for name := range strings.SplitSeq(strings.Join(v.texts, ","), ",") {
		if name = strings.TrimSpace(name); name == "" {
			continue
		}
		text := name
		if found, err := user.Lookup(name); err == nil {
			text = found.Uid
		}
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return fmt.Errorf("os_users names %s, who is not in /etc/passwd: give the numeric id, which `id -u NAME` prints", object.Quote(name))
		}
		r.file.OSUsers = append(r.file.OSUsers, uint32(id))
	}
	return nil
}
