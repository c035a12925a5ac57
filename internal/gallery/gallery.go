// Package gallery keeps screenshots, so that a person can open one later by
// its link. The pictures are Chromium's own output, never bytes from an origin.
package gallery

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"postern/internal/fault"
)

const (
	keepFor = 30 * 24 * time.Hour
	// maxAgentBytes is each agent's share. Past it that agent's oldest go first.
	maxAgentBytes = 1 << 30
)

// A Picture is the record of a screenshot.
type Picture struct {
	ID      string
	MIME    string
	Size    int64
	Agent   string
	User    string
	Session string
	Created time.Time
}

// Records is the database in which a Gallery lists its pictures.
type Records interface {
	AddPicture(ctx context.Context, p Picture) error
	// Picture reports false if there is none with this id.
	Picture(ctx context.Context, id string) (Picture, bool, error)
	// DropPictures deletes the records made before a time, and each agent's
	// oldest beyond agentBytes. It returns their ids.
	DropPictures(ctx context.Context, before time.Time, agentBytes int64) ([]string, error)
}

// A Gallery is a folder of pictures and their records.
type Gallery struct {
	dir     string
	records Records
}

// New returns the Gallery in dir, which is made with the first picture.
func New(dir string, records Records) *Gallery {
	return &Gallery{filepath.Join(dir, "v1"), records}
}

// Add keeps an image of the type and owner given in p, and returns its id.
func (g *Gallery) Add(ctx context.Context, p Picture, image []byte) (string, error) {
	p.ID, p.Size, p.Created = "shot_"+rand.Text(), int64(len(image)), time.Now()
	// The record comes first, so that a crash leaves no file that Prune would miss.
	err := errors.Join(os.MkdirAll(g.dir, 0o700), g.records.AddPicture(ctx, p))
	if err == nil {
		err = os.WriteFile(filepath.Join(g.dir, p.ID), image, 0o600)
	}
	if err != nil {
		return "", fmt.Errorf("keeping a screenshot: %w", err)
	}
	return p.ID, g.Prune(ctx)
}

// Get returns a picture and its image, or not_found.
func (g *Gallery) Get(ctx context.Context, id string) (Picture, []byte, error) {
	p, ok, err := g.records.Picture(ctx, id)
	if err != nil {
		return Picture{}, nil, err
	}
	if !ok {
		return Picture{}, nil, ErrUnknown
	}
	image, err := os.ReadFile(filepath.Join(g.dir, p.ID))
	if errors.Is(err, fs.ErrNotExist) {
		err = ErrUnknown
	}
	return p, image, err
}

// ErrUnknown is the error for a picture that is not there.
var ErrUnknown = fault.New(fault.NotFound, "there is no such screenshot").WithHint("screenshots are kept for 30 days")

// Prune deletes the pictures that are past their time or their agent's share.
func (g *Gallery) Prune(ctx context.Context) error {
	ids, err := g.records.DropPictures(ctx, time.Now().Add(-keepFor), maxAgentBytes)
	for _, id := range ids {
		err = errors.Join(err, os.RemoveAll(filepath.Join(g.dir, id)))
	}
	return err
}
