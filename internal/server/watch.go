package server

import (
	"context"
	"fmt"
	"hash/maphash"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"postern/internal/config"
)

const pollEvery = 500 * time.Millisecond

// Watch reloads whenever the config file or the policy folder has changed and
// then stayed the same for one poll, so that a file is not read half written.
// It polls because editors and Kubernetes replace files in too many ways.
func (s *Server) Watch(load func() (*config.Config, error)) {
	seed := maphash.MakeSeed()
	loaded := fingerprint(seed, s.config())
	s.workers.Go(func() {
		for last := loaded; sleep(s.ctx, pollEvery); {
			now := fingerprint(seed, s.config())
			// A reload that is waiting when the server closes must not hold that up.
			if now != loaded && now == last && s.reloading.TryLock() {
				s.reloaded("file change", s.reload(load))
				s.reloading.Unlock()
				loaded = now
			}
			last = now
		}
	})
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// fingerprint changes when one of cfg's files does. A file that cannot be read
// counts as gone, and the reload then says what is wrong.
func fingerprint(seed maphash.Seed, cfg *config.Config) uint64 {
	var h maphash.Hash
	h.SetSeed(seed)
	add := func(path string) {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(&h, path, info.Size(), info.ModTime().UnixNano())
		}
	}
	add(cfg.File)
	if dir := cfg.Rules.PolicyDir; dir != "" {
		_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, _ error) error {
			if entry != nil && entry.Name() == ".git" {
				return fs.SkipDir
			}
			if ext := filepath.Ext(path); ext == ".rego" || ext == ".json" || ext == ".yaml" || ext == ".yml" {
				add(filepath.Join(dir, path))
			}
			return nil
		})
	}
	return h.Sum64()
}
