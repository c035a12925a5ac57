package config

import (
	"fmt"
	"strings"

	"github.com/agext/levenshtein"
)

// A Problem is one mistake in a config file.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
}

func (p Problem) String() string { return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message) }

// Problems is the error for a file with mistakes: all of them, in line order.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// suggest ends a message about an unknown name with the known one that was
// probably meant, or else with all of them.
func suggest(name string, known []string) string {
	const maxListed = 20
	best, bestDistance := "", max(2, len(name)/3)+1
	for _, k := range known {
		if d := levenshtein.Distance(strings.ToLower(name), strings.ToLower(k), nil); d < bestDistance {
			best, bestDistance = k, d
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("; did you mean %q?", best)
	case len(known) == 0:
		return "; none is defined"
	case len(known) > maxListed:
		return ""
	}
	return "; expected one of " + strings.Join(known, ", ")
}
