package config

import (
	"cmp"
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
		text, unknown := v.inputs.UserID(name)
		id, err := strconv.ParseUint(cmp.Or(text, name), 10, 32)
		if err != nil {
			return fmt.Errorf("os_users names %s, %w: give the numeric id, which `id -u NAME` prints", object.Quote(name), cmp.Or(unknown, err))
		}
		r.file.OSUsers = append(r.file.OSUsers, uint32(id))
	}
	return nil
}

func (host) UserID(name string) (string, error) {
	found, err := user.Lookup(name)
	if err != nil {
		return "", errors.New("who is not in /etc/passwd")
	}
	return found.Uid, nil
}
