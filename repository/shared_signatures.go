package repository

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
)

// A partial repository may be the last to have a shared record, and yet must not be able to write one. So with TLS the full
// repository that authorises a change signs it, and the group takes a record back from a member only with that signature.
// The signers' certificates are shared records too, so that each is stored once.

const signerKind = "signer"

// signerRecord is the same wherever it is made.
func signerRecord(certificates []byte) *SharedRecord {
	sum := sha256.Sum256(certificates)
	return &SharedRecord{Kind: signerKind, Name: hex.EncodeToString(sum[:12]), Version: 1, Data: encode(certificates)}
}

func (e *env) signedText(record *SharedRecord) []byte {
	return fmt.Appendf(nil, "Ferry shared record of cluster %q: %s", e.config.Cluster, contentOf(record))
}

// sign signs new records, and returns them with the records of their signers.
func (e *env) sign(records []*SharedRecord) ([]*SharedRecord, error) {
	store := e.config.Mux.Certificates()
	if store == nil {
		return records, nil
	}
	var signer *SharedRecord
	var signers []*SharedRecord
	for _, record := range records {
		signature, certificates, err := store.Sign(e.signedText(record))
		if err != nil {
			return nil, fmt.Errorf("sign a shared record: %w", err)
		}
		if next := signerRecord(certificates); signer == nil || next.Name != signer.Name { // A reload may replace the certificate.
			signer, signers = next, append(signers, next)
		}
		record.Signer, record.Signature = signer.Name, signature
	}
	return append(records, signers...), nil
}

// withSigners adds the records of the records' signers.
func (s *SharedSet) withSigners(records []*SharedRecord) []*SharedRecord {
	added := map[string]bool{}
	for _, record := range records {
		if signer := s.Get(signerKind, record.Signer); signer != nil && !added[signer.Name] {
			records, added[signer.Name] = append(records, signer), true
		}
	}
	return records
}

// proven returns those of the offered records that a full repository has signed, with the records of their signers. The error
// is about the first of the rest. It needs TLS.
func (e *env) proven(offered []*SharedRecord) (records []*SharedRecord, first error) {
	signers, used := map[string][]byte{}, map[string]bool{}
	for _, record := range offered {
		var certificates []byte
		if record.Kind == signerKind && json.Unmarshal(record.Data, &certificates) == nil {
			signers[signerRecord(certificates).Name] = certificates
		}
	}
	for _, record := range offered {
		if record.Kind == signerKind {
			continue
		}
		err := e.checkSignature(record, signers[record.Signer])
		if err == nil {
			records, used[record.Signer] = append(records, record), true
		} else if first == nil {
			first = fmt.Errorf("%.20s %.64q has no valid signature of a full repository: %w", record.Kind, record.Name, err)
		}
	}
	for name := range used {
		records = append(records, signerRecord(signers[name]))
	}
	return records, first
}

func (e *env) checkSignature(record *SharedRecord, certificates []byte) error {
	if certificates == nil {
		return errors.New("it was made without TLS")
	}
	signer, err := e.config.Mux.Certificates().Signer(e.signedText(record), record.Signature, certificates, record.At)
	if err == nil && (!signer.Full || signer.Name != record.By) {
		err = fmt.Errorf("%.64q has signed it", signer.Name)
	}
	return err
}
