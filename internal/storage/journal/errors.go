package journal

import (
	"errors"
	"fmt"
)

var (
	// ErrNoSpace refuses an entry with bodies while the disk is nearly full.
	ErrNoSpace  = errors.New("the journal's disk is nearly full: get some messages or free some space")
	ErrTooLarge = errors.New("the unit of work is larger than 1 GiB: commit in smaller parts")
	ErrClosed   = errors.New("the journal is closed")
	ErrLocked   = errors.New("in use by another process: stop it, or choose another data directory")
	// ErrNewer means that the directory holds something that this version does not know.
	ErrNewer = errors.New("written by a newer Ferry: run that version or a later one")
)

// DamageError says where stored data differs from what was written.
type DamageError struct {
	File   string // path
	Offset int64
	Reason string
}

func (e *DamageError) Error() string {
	return "journal file " + e.Place() + "; check the disk, and restore the data directory from a backup, or rescue it with `ferry journal salvage`"
}

// Place describes the damage, without the advice that Error adds.
func (e *DamageError) Place() string {
	return fmt.Sprintf("%s is damaged at offset %d: %s", e.File, e.Offset, e.Reason)
}

// partError is an error that a Part returned. The data had passed its checksum, so this is never damage.
type partError struct {
	tag Tag
	err error
}

func (e partError) Error() string { return fmt.Sprintf("part %d: %v", e.tag, e.err) }
func (e partError) Unwrap() error { return e.err }

// errMalformed is returned by decoders. directory.wrapError turns it into a *DamageError.
var errMalformed = errors.New("malformed contents")
