package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Memory is in megabytes of 10^6 bytes, which is the stricter reading of a target.
const (
	mb  = 1e6
	mib = 1 << 20
)

// A table is what one part reports.
type table struct {
	judged  bool // the runs are of full size
	targets []string
	details []string
}

// check adds a figure that has a target.
func (t *table) check(figure, target string, met bool, result string, args ...any) {
	verdict := map[bool]string{true: "yes", false: "**no**"}[met]
	if !t.judged {
		verdict = "short run"
	}
	t.targets = append(t.targets, row(figure, target, fmt.Sprintf(result, args...), verdict))
}

// say adds a line below the targets.
func (t *table) say(format string, args ...any) {
	t.details = append(t.details, fmt.Sprintf(format, args...))
}

func (t *table) String() string {
	lines := slices.Concat([]string{heading("Figure", "Target", "Result", "Met")}, t.targets, []string{""}, t.details)
	return strings.TrimSpace(strings.Join(lines, "\n")) + "\n"
}

func row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |" }

func heading(cells ...string) string {
	return row(cells...) + "\n" + strings.Repeat("|---", len(cells)) + "|"
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }

// quantile returns the value that this share of values do not exceed.
func quantile[T cmp.Ordered](values []T, share float64) T {
	return slices.Sorted(slices.Values(values))[int(share*float64(len(values)))]
}

func median[T cmp.Ordered](values []T) T { return quantile(values, 0.5) }
