package certs

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ferrymq/ferry/internal/storage/atomicfile"
)

const (
	gossipKeySize = 32
	maxGossipKeys = 8
)

// splitKeys ignores the byte order mark that some editors write.
func splitKeys(source []byte) []string {
	return strings.Fields(strings.TrimPrefix(string(source), "\uFEFF"))
}

// parseGossipKeys returns an AES-256-GCM cipher for each key. The ciphers generate their own nonces.
func parseGossipKeys(source []byte) (keys []cipher.AEAD, err error) {
	for i, word := range splitKeys(source) {
		secret, err := base64.StdEncoding.DecodeString(word)
		if err != nil || len(secret) != gossipKeySize {
			return nil, fmt.Errorf("key %d is not %d bytes in base64", i+1, gossipKeySize)
		}
		block, _ := aes.NewCipher(secret)              // It fails only for another size.
		aead, _ := cipher.NewGCMWithRandomNonce(block) // It fails only for another cipher.
		keys = append(keys, aead)
	}
	if len(keys) == 0 || len(keys) > maxGossipKeys {
		return nil, fmt.Errorf("it must hold 1 to %d keys, one to a line", maxGossipKeys)
	}
	return keys, nil
}

func newGossipKey() string {
	secret := make([]byte, gossipKeySize)
	_, _ = rand.Read(secret) // It never fails.
	return base64.StdEncoding.EncodeToString(secret)
}

// InitGossipKey makes a directory's first gossip key, and returns its file. If there is one, the error is fs.ErrExist.
func InitGossipKey(directory string) (path string, err error) {
	path = filepath.Join(directory, gossipKeysFile)
	if _, err := os.Stat(path); err == nil {
		return path, fmt.Errorf("%s: %w; to replace the key, begin with `ferry tls gossip-key add`", path, fs.ErrExist)
	}
	if err := os.MkdirAll(directory, directoryMode); err != nil {
		return path, err
	}
	return path, atomicfile.WriteMode(path, []byte(newGossipKey()+"\n"), secretMode)
}

// RotationStep is one of the three steps that replace a gossip key. Every node must have the result of one step before
// the next is taken.
type RotationStep string

// The steps, in order.
const (
	AddKey    RotationStep = "add"    // Nodes accept the new key as well.
	SwitchKey RotationStep = "switch" // Nodes send with the new key.
	RetireKey RotationStep = "retire" // Nodes accept only the new key.
)

// RotateGossipKey takes one step, and returns the file that it has changed.
func RotateGossipKey(directory string, step RotationStep) (path string, err error) {
	path = filepath.Join(directory, gossipKeysFile)
	source, err := os.ReadFile(path)
	if err == nil {
		_, err = parseGossipKeys(source)
	}
	if err != nil {
		return path, err
	}
	keys := splitKeys(source)
	switch {
	case step == AddKey && len(keys) > 1:
		return path, errors.New("a rotation is under way: finish it with switch and retire")
	case step == AddKey:
		keys = append(keys, newGossipKey())
	case len(keys) == 1:
		return path, errors.New("there is only one key: begin with add")
	case step == SwitchKey:
		keys[0], keys[1] = keys[1], keys[0]
	default:
		keys = keys[:1]
	}
	return path, atomicfile.WriteMode(path, []byte(strings.Join(keys, "\n")+"\n"), secretMode)
}
