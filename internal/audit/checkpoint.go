package audit

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"os"
)

// A Checkpoint is a signed statement that record Seq of a chain had the given
// hash, which in turn fixes every record before it. Seq 0 opens a chain.
type Checkpoint struct {
	Version   int    `json:"version"`
	Chain     string `json:"chain"`
	Seq       uint64 `json:"seq"`
	Hash      string `json:"hash"`
	Timestamp string `json:"timestamp"`
	Closed    bool   `json:"closed"` // the process ended in order, and no record follows
	Signature []byte `json:"signature"`
}

// message returns the bytes that are signed.
func (c Checkpoint) message() []byte {
	return fmt.Appendf(nil, "postern checkpoint\n%d\n%s\n%d\n%s\n%s\n%t\n",
		c.Version, c.Chain, c.Seq, c.Hash, c.Timestamp, c.Closed)
}

func (c Checkpoint) signedBy(key ed25519.PublicKey) bool {
	return ed25519.Verify(key, c.message(), c.Signature)
}

var errNotCheckpoint = errors.New("not a checkpoint")

func parseCheckpoint(line []byte) (Checkpoint, error) {
	var c Checkpoint
	err := json.Unmarshal(line, &c)
	if c.Version > formatVersion {
		return c, errNewerFormat(c.Version)
	}
	if err != nil || c.Version < 1 || c.Chain == "" {
		return c, errNotCheckpoint
	}
	return c, nil
}

// ReadCheckpoints reads checkpoints that were kept elsewhere, one on a line.
func ReadCheckpoints(path string) ([]Checkpoint, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var all []Checkpoint
	for i, line := range bytes.Split(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\n")) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		c, err := parseCheckpoint(line)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		all = append(all, c)
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%s holds no checkpoint", path)
	}
	return all, nil
}

// LatestCheckpoints returns the last checkpoint of each chain in dir, oldest
// chain first. Kept out of the writer's reach, they let [Verify] find a tail
// that was cut or a chain that was removed.
func LatestCheckpoints(dir string) ([]Checkpoint, error) {
	chains, err := listChains(dir)
	if err != nil {
		return nil, err
	}
	var latest []Checkpoint
	for _, chain := range chains {
		if chain.checkpointsSize == 0 {
			continue // Verify reports this
		}
		path := checkpointsPath(dir, chain.name)
		for line, err := range linesBackward(path, chain.checkpointsSize) {
			if err != nil {
				return nil, err
			}
			c, err := parseCheckpoint(line.text)
			if err != nil {
				return nil, fmt.Errorf("%s: last line: %w", path, err)
			}
			latest = append(latest, c)
			break
		}
	}
	return latest, nil
}
