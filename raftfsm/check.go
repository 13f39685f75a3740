package raftfsm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/internal/storage/atomicfile"
)

// Verify reads all the stores in dir, which no open node may be using, and changes nothing. For damage the error
// wraps [ErrDamaged], and names the file. If there are no stores, it is [fs.ErrNotExist].
func Verify(dir string) error {
	id, err := readIdentity(dir)
	if err != nil {
		return err
	}
	return checkStores(filepath.Join(dir, id.Voter.Suffix()))
}

// asDamage wraps a failure to read a file in ErrDamaged, unless the cause says nothing against the file.
func asDamage(path string, err error) error {
	if err == nil || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EMFILE) || errors.Is(err, ErrNewerFormat) {
		return err
	}
	if errors.Is(err, ErrDamaged) {
		return fmt.Errorf("%s: %w", path, err)
	}
	// The cause is not wrapped: a missing file must not be mistaken for stores that were never made.
	return fmt.Errorf("%w: %s: %s", ErrDamaged, path, err.Error())
}

func checkStores(path string) error {
	snapshot, err := checkSnapshots(path)
	if err != nil {
		return err
	}
	file := filepath.Join(path, databaseFile)
	transaction, err := checkDatabase(file, snapshot)
	if err != nil {
		return asDamage(file, err)
	}
	return checkClosed(path, transaction)
}

// checkDatabase returns the id of the last transaction. The log must go on from the index of the snapshot.
func checkDatabase(path string, snapshot uint64) (transaction uint64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	content := contentCheck{last: snapshot}
	if transaction, err = readBolt(file, info.Size(), content.visit); err != nil {
		return 0, err
	}
	return transaction, content.finish(transaction)
}

// contentCheck checks what the database holds. Its visit is given every key, in order, and then finish is called.
type contentCheck struct {
	sum     uint64
	record  []byte // the stored checksum
	hasTerm bool
	// last is the index up to which the snapshot and the log have no gap.
	last    uint64
	entries int
	applied uint64
	// newer is set by a command in a newer format, and is reported only if the checksum is right.
	newer error
}

func (c *contentCheck) visit(bucket, key, value []byte) error {
	if bytes.Equal(bucket, stableBucket) && bytes.Equal(key, keyChecksum) {
		c.record = value
		return nil
	}
	c.sum ^= pairSum(key, value)
	switch {
	case bytes.Equal(bucket, logBucket) && len(key) == 8:
		return c.visitEntry(binary.BigEndian.Uint64(key), value)
	case !bytes.Equal(bucket, stableBucket):
	case string(key) == "LastVoteCand", string(key) == "LastVoteTerm" && len(value) == 8:
		return nil
	case bytes.Equal(key, keyCurrentTerm) && len(value) == 8:
		c.hasTerm = true
		return nil
	case bytes.Equal(key, keyApplied) && len(value) == 8:
		c.applied = binary.BigEndian.Uint64(value)
		return nil
	}
	return fmt.Errorf("key %.20q of bucket %.20q is unknown or malformed", key, bucket)
}

func (c *contentCheck) visitEntry(index uint64, value []byte) error {
	if index > c.last+1 {
		return fmt.Errorf("log entry %d is missing, and is in no snapshot", c.last+1)
	}
	c.last, c.entries = max(c.last, index), c.entries+1
	var entry raft.Log
	err := decodeEntry(value, &entry)
	switch {
	case err != nil:
	case entry.Index != index || entry.Type > raft.LogConfiguration:
		err = errors.New("it is malformed")
	case entry.Type == raft.LogCommand:
		_, err = unseal[Command](entry.Data)
	case entry.Type == raft.LogConfiguration:
		var configuration raft.Configuration
		if err = codec.NewDecoderBytes(entry.Data, &codec.MsgpackHandle{}).Decode(&configuration); err == nil {
			err = checkConfiguration(configuration)
		}
	}
	if err == nil {
		return nil
	}
	err = fmt.Errorf("log entry %d: %w", index, err)
	if errors.Is(err, ErrNewerFormat) {
		c.newer = err
		return nil
	}
	return err
}

func checkConfiguration(configuration raft.Configuration) error {
	for _, server := range configuration.Servers {
		if server.ID == "" || string(server.ID) != string(server.Address) {
			return errors.New("its list of voters is malformed")
		}
	}
	return nil
}

func (c *contentCheck) finish(transaction uint64) error {
	switch {
	case c.entries > 0 && !c.hasTerm:
		return errors.New("the term is missing")
	case c.applied > c.last:
		return fmt.Errorf("log entry %d was applied, and is missing", c.applied)
	case c.record == nil:
		return c.newer
	case len(c.record) == len(checksumRecord(0, 0)):
		written, sum := binary.BigEndian.Uint64(c.record), binary.BigEndian.Uint64(c.record[8:])
		intact := bytes.Equal(c.record, checksumRecord(written, sum))
		matchesContent := written == transaction && sum == c.sum
		if intact && (written < transaction || matchesContent) {
			return c.newer
		}
	}
	return errors.New("its content fails its checksum")
}

// closedFile exists from a clean stop to the next start. It has the database's last transaction, and the size and
// CRC-32C of the whole file, which show damage even in pages that are not in use.
const closedFile = "closed"

func fileSum(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := crc32.New(castagnoli)
	size, err := io.Copy(sum, file)
	return fmt.Sprintf("%d:%08x", size, sum.Sum32()), err
}

func markClosed(path string, transaction uint64) error {
	sum, err := fileSum(filepath.Join(path, databaseFile))
	if err != nil {
		return err
	}
	return atomicfile.WriteChecked(filepath.Join(path, closedFile), fmt.Append(nil, transaction, " ", sum))
}

func checkClosed(path string, transaction uint64) error {
	marker, file := filepath.Join(path, closedFile), filepath.Join(path, databaseFile)
	recorded, err := atomicfile.ReadChecked(marker)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var closedAt uint64
	var sum string
	if err == nil {
		_, err = fmt.Sscan(string(recorded), &closedAt, &sum)
	}
	if err != nil || closedAt < transaction { // A version that keeps no such file has run since.
		return asDamage(marker, err)
	}
	found, err := fileSum(file)
	if err == nil && found != sum {
		err = errors.New("it has changed since it was closed")
	}
	return asDamage(file, err)
}
