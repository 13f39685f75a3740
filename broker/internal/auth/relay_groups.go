package auth

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
)

// maxRelayedGroupBytes bounds the names of a user's groups once they are unpacked.
const maxRelayedGroupBytes = 2 << 20

// packedGroups is compressed in JSON. A Proof travels in an HTTP header, which the DNs of a thousand groups would overfill.
type packedGroups []string

func (g packedGroups) MarshalJSON() ([]byte, error) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if err := json.NewEncoder(w).Encode([]string(g)); err != nil {
		return nil, err
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return json.Marshal(packed.Bytes())
}

func (g *packedGroups) UnmarshalJSON(text []byte) error {
	var packed []byte
	if err := json.Unmarshal(text, &packed); err != nil {
		return err
	}
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	return json.NewDecoder(io.LimitReader(r, maxRelayedGroupBytes)).Decode((*[]string)(g))
}
