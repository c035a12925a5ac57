package session

import (
	"fmt"
	"strings"
)

// paging keeps the last long output, so that its later chunks fit its first
// whatever the page has done in between.
type paging struct {
	key    string
	chunks []string
}

type chunkArg struct {
	Chunk int `json:"chunk,omitempty" jsonschema:"Which chunk of a long output, from 1."`
}

// paged returns one chunk of what produce makes. args, without its chunk, tells
// one output from another. The text is masked whole, so that no secret is split.
func (c *call) paged(args any, chunk int, produce func() (string, error)) (Untrusted, error) {
	if chunk < 0 {
		return "", invalid("chunk counts from 1")
	}
	key := fmt.Sprintf("%#v", args)
	if chunk = max(chunk, 1); chunk == 1 || c.pages.key != key {
		text, err := produce()
		if err != nil {
			return "", err
		}
		c.pages = paging{key, split(c.wire.Mask(text), c.scope.ChunkSize)}
	}
	if chunk > len(c.pages.chunks) {
		return "", invalid("there is no chunk %d: the output has %d", chunk, len(c.pages.chunks))
	}
	c.reply.Chunk, c.reply.Chunks = chunk, len(c.pages.chunks)
	return Untrusted(c.pages.chunks[chunk-1]), nil
}

// split cuts text into chunks of at most size characters, after a line where
// one ends in a chunk's second half. There is always one chunk.
func split(text string, size int) []string {
	var chunks []string
	for {
		head := prefix(text, size)
		if len(head) == len(text) {
			return append(chunks, text)
		}
		if end := strings.LastIndexByte(head, '\n'); end >= len(head)/2 {
			head = head[:end+1]
		}
		chunks, text = append(chunks, head), text[len(head):]
	}
}
