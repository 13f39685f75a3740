package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/client"
)

// refuseListings stops at a line that Ferry has printed about a message. Putting that would make a message of the description, and
// lose the descriptor and the properties, which is seldom what the user means.
func refuseListings(lines inputSource) inputSource {
	return func(yield func(inputItem, error) bool) {
		for item, err := range lines {
			if err == nil && isListing(item.body) {
				err = fmt.Errorf("%s is what browse --json, get --json or save prints, and not a message's body: "+
					"copy messages with ferry save and ferry load, or move them with ferry move; to put such lines as they are, add --as-body", item.origin())
			}
			if !yield(item, err) || err != nil {
				return
			}
		}
	}
}

// isListing asks for every field that Ferry always prints, in Ferry's form, so that an application's own JSON does not match.
func isListing(line []byte) bool {
	if !bytes.HasPrefix(line, []byte("{")) || !bytes.Contains(line, []byte(`"put_time"`)) && !bytes.HasPrefix(line, []byte(`{"ferry_messages":`)) {
		return false
	}
	var listed struct {
		FileVersion int                `json:"ferry_messages"`
		MessageID   client.ID          `json:"message_id"`
		PutTime     time.Time          `json:"put_time"`
		Persistence client.Persistence `json:"persistence"`
		Priority    *int               `json:"priority"`
	}
	if json.Unmarshal(line, &listed) != nil {
		return false
	}
	return listed.FileVersion > 0 || listed.MessageID != (client.ID{}) && !listed.PutTime.IsZero() && listed.Priority != nil &&
		(listed.Persistence == client.Persistent || listed.Persistence == client.NonPersistent)
}
