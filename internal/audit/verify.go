package audit

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"math"
	"slices"
)

// Verify checks every chain in dir against key and the chain's checkpoints,
// and against those that were kept elsewhere. It needs no network and no
// private key, and its memory does not grow with the log. An error means that
// it could not tell.
//
// Whoever can write to dir can drop a chain's last checkpoints along with the
// records they cover, or drop the chain. Only a kept checkpoint shows that.
func Verify(ctx context.Context, dir string, key ed25519.PublicKey, kept []Checkpoint) ([]ChainReport, error) {
	chains, err := snapshot(dir)
	if err != nil {
		return nil, err
	}
	keptOf := map[string][]Checkpoint{}
	for _, c := range slices.SortedFunc(slices.Values(kept), func(a, b Checkpoint) int { return cmp.Compare(a.Seq, b.Seq) }) {
		if !c.signedBy(key) {
			return nil, fmt.Errorf("the kept checkpoint of chain %s at record %d is not signed by this key", c.Chain, c.Seq)
		}
		keptOf[c.Chain] = append(keptOf[c.Chain], c)
	}
	var reports []ChainReport
	for _, c := range chains {
		v := &verifier{dir: dir, key: key, chain: c, kept: keptOf[c.name], head: link{hash: genesis}}
		delete(keptOf, c.name)
		if err := v.run(ctx); err != nil && !errors.As(err, &v.report.Problem) {
			return nil, err
		}
		v.report.Chain, v.report.Records = c.name, v.head.seq
		reports = append(reports, v.report)
	}
	for name, kept := range keptOf {
		reports = append(reports, ChainReport{Chain: name, Problem: position{}.problem(Removed, 1,
			"the whole chain was removed: a kept checkpoint vouches for %d records", kept[len(kept)-1].Seq)})
	}
	slices.SortFunc(reports, func(a, b ChainReport) int { return cmp.Compare(a.Chain, b.Chain) })
	return reports, nil
}

// snapshot lists the chains of a log that may be growing. It measures the
// checkpoints before it lists the segments, so that no checkpoint speaks of
// records that were written too late to be seen.
func snapshot(dir string) ([]chain, error) {
	before, err := listChains(dir)
	if err != nil {
		return nil, err
	}
	sizes := map[string]int64{}
	for _, c := range before {
		sizes[c.name] = c.checkpointsSize
	}
	chains, err := listChains(dir)
	// A chain that had written nothing at the first look is too new to judge.
	chains = slices.DeleteFunc(chains, func(c chain) bool { return sizes[c.name] == 0 && c.checkpointsSize > 0 })
	for i := range chains {
		chains[i].checkpointsSize = sizes[chains[i].name]
	}
	return chains, err
}

// A verifier walks one chain. Its methods return a *Problem as their error.
type verifier struct {
	dir   string
	key   ed25519.PublicKey
	chain chain
	kept  []Checkpoint // those not yet reached

	report   ChainReport
	head     link
	at, was  position // of the line being read, and of the head
	chaining []byte
}

func (v *verifier) run(ctx context.Context) error {
	next, stop := iter.Pull2(v.records(ctx))
	defer stop()
	// advance walks on to record seq, or to the end if that comes first.
	advance := func(seq uint64) error {
		for v.head.seq < seq {
			text, err, ok := next()
			if !ok || err != nil {
				return err
			}
			if !v.follows(text) {
				return v.diagnose(text, next)
			}
			if v.report.Closed {
				return v.at.problem(Inserted, v.head.seq, "record %d was added after the chain was closed", v.head.seq)
			}
		}
		return nil
	}
	for c, err := range v.checkpoints() {
		if err == nil {
			err = advance(c.Seq)
		}
		if err == nil {
			err = v.vouch(c)
		}
		if err != nil {
			return err
		}
	}
	return advance(math.MaxUint64)
}

// follows reports whether text is the record after the head, and if so makes it the head.
func (v *verifier) follows(text []byte) bool {
	covered, hash, intact := splitHash(text)
	v.chaining = appendChaining(v.chaining[:0], v.chain.name, v.head)
	if !intact || !bytes.HasSuffix(covered, v.chaining) {
		return false
	}
	v.head, v.was = link{v.head.seq + 1, hash}, v.at
	return true
}

// splitHash parts a record from its hash, and reports whether the two agree.
func splitHash(text []byte) (covered []byte, hash digest, intact bool) {
	n := len(text) - len(hashOpen) - len(hash) - len(hashClose)
	if n < 0 {
		return nil, hash, false
	}
	hash = digestOf(text[:n])
	return text[:n], hash, string(text[n:]) == hashOpen+string(hash[:])+hashClose
}

// vouch holds the head against a checkpoint that it should have reached.
func (v *verifier) vouch(c Checkpoint) error {
	first := min(v.report.Signed+1, c.Seq)
	switch {
	case v.head.seq < c.Seq:
		return v.was.problem(Cut, v.head.seq+1, "%s cut off the end: the checkpoint of %s vouches for %d",
			span(v.head.seq+1, c.Seq), c.Timestamp, c.Seq)
	case v.head.seq > c.Seq:
		return position{}.problem(BadCheckpoint, c.Seq, "the checkpoint at record %d is out of order", c.Seq)
	case string(v.head.hash[:]) != c.Hash:
		return v.was.problem(Changed, first, "%s rewritten, in part or whole, with new hashes: the checkpoint of %s does not fit",
			span(first, c.Seq), c.Timestamp)
	}
	v.report.Signed, v.report.Closed = c.Seq, v.report.Closed || c.Closed
	return nil
}

// records yields the chain's lines, and keeps track of where they are.
func (v *verifier) records(ctx context.Context) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for _, s := range v.chain.segments {
			var end int64
			v.at = position{file: s.path}
			for l, err := range linesForward(s.path, 0, s.size) {
				v.at.line, end = v.at.line+1, l.end
				if errors.Is(err, errLongLine) {
					err = v.at.problem(Changed, v.head.seq+1, "record %d was changed: %v", v.head.seq+1, errLongLine)
				}
				if !yield(l.text, cmp.Or(err, ctx.Err())) {
					return
				}
			}
			v.report.Torn = v.report.Torn || end < s.size
		}
	}
}

// checkpoints yields the chain's own checkpoints and the kept ones, in order.
func (v *verifier) checkpoints() iter.Seq2[Checkpoint, error] {
	return func(yield func(Checkpoint, error) bool) {
		at := position{file: checkpointsPath(v.dir, v.chain.name)}
		for l, err := range linesForward(at.file, 0, v.chain.checkpointsSize) {
			if errors.Is(err, fs.ErrNotExist) {
				break
			}
			at.line++
			var c Checkpoint
			if err == nil {
				c, err = parseCheckpoint(l.text)
			}
			if errors.Is(err, errNotCheckpoint) || errors.Is(err, errLongLine) || err == nil && (c.Chain != v.chain.name || !c.signedBy(v.key)) {
				err = at.problem(BadCheckpoint, 0, "this is not a checkpoint that this key signed for this chain")
			}
			for ; err == nil && len(v.kept) > 0 && v.kept[0].Seq <= c.Seq; v.kept = v.kept[1:] {
				if !yield(v.kept[0], nil) {
					return
				}
			}
			if !yield(c, err) {
				return
			}
		}
		if at.line == 0 && len(v.chain.segments) > 0 {
			yield(Checkpoint{}, position{}.problem(BadCheckpoint, 0, "the chain's checkpoints were removed, so nothing vouches for it"))
			return
		}
		for _, c := range v.kept {
			if !yield(c, nil) {
				return
			}
		}
	}
}
