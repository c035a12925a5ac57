// Package audit writes, reads and verifies the decision log.
//
// The log is a folder of JSON lines, each an OPA decision event. Every process
// writes a chain of its own, in numbered segments. A record holds the hash of
// the one before it, and signed checkpoints beside the segments vouch for the
// chain up to a record. docs/decision-log.md specifies the format.
package audit

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// formatVersion is in every record and checkpoint.
const formatVersion = 1

// maxRecordBytes bounds a line, and so the memory that a reader needs.
const maxRecordBytes = 4 << 20

// timeLayout is RFC 3339 at a fixed width, so that timestamps sort as text.
const timeLayout = "2006-01-02T15:04:05.000000000Z"

// A digest is a SHA-256 hash in hex, as it stands in a record.
type digest [2 * sha256.Size]byte

// genesis is what the first record of a chain names as the hash before it.
var genesis = digest([]byte(strings.Repeat("0", len(digest{}))))

func digestOf(b []byte) (d digest) {
	sum := sha256.Sum256(b)
	hex.Encode(d[:], sum[:])
	return d
}

// A link is the place of a record in its chain.
type link struct {
	seq  uint64
	hash digest
}

// appendChaining appends the "custom" member of the record that follows prev,
// up to its own hash.
func appendChaining(b []byte, chain string, prev link) []byte {
	b = strconv.AppendInt(append(b, `,"custom":{"version":`...), formatVersion, 10)
	b = append(append(b, `,"chain":"`...), chain...)
	b = strconv.AppendUint(append(b, `","seq":`...), prev.seq+1, 10)
	return append(append(append(b, `,"prev":"`...), prev.hash[:]...), '"')
}

// A record's hash is its last member, and covers every byte before hashOpen.
const (
	hashOpen  = `,"hash":"`
	hashClose = `"}}`
)

func errNewerFormat(version int) error {
	return fmt.Errorf("format version %d is newer than the version %d that this Postern knows: upgrade Postern",
		version, formatVersion)
}

// A chain's name is its start time and a random part, so names sort by age.
const chainTimeLayout = "20060102T150405Z"

func newChainName(start time.Time) string {
	return start.UTC().Format(chainTimeLayout) + "-" + strings.ToLower(rand.Text()[:8])
}

func segmentPath(dir, chain string, number int) string {
	return filepath.Join(dir, fmt.Sprintf("%s.%06d.jsonl", chain, number))
}

func checkpointsPath(dir, chain string) string {
	return filepath.Join(dir, chain+".checkpoints")
}

var fileName = regexp.MustCompile(`^((\d{8}T\d{6}Z)-\w+)\.(?:(\d{6,9})\.jsonl|checkpoints)$`)

// A chain is what one process wrote, as it stood when the folder was listed.
type chain struct {
	name     string
	start    time.Time // no record is earlier
	segments []segment // in order

	checkpointsSize int64
}

type segment struct {
	path   string
	number int
	size   int64
}

// listChains returns the chains in dir, oldest first. A folder that is not
// there yet has none.
func listChains(dir string) ([]chain, error) {
	files, err := os.ReadDir(dir) // sorted, so a chain's files are together
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var chains []chain
	for _, file := range files {
		m := fileName.FindStringSubmatch(file.Name())
		if m == nil {
			continue
		}
		if len(chains) == 0 || chains[len(chains)-1].name != m[1] {
			start, _ := time.Parse(chainTimeLayout, m[2]) // an impossible date sorts first
			chains = append(chains, chain{name: m[1], start: start})
		}
		path := filepath.Join(dir, file.Name())
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		c := &chains[len(chains)-1]
		if m[3] == "" {
			c.checkpointsSize = info.Size()
			continue
		}
		number, _ := strconv.Atoi(m[3]) // at most nine digits
		c.segments = append(c.segments, segment{path, number, info.Size()})
	}
	for _, c := range chains {
		slices.SortFunc(c.segments, func(a, b segment) int { return cmp.Compare(a.number, b.number) })
	}
	return chains, nil
}
