package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"postern/rules"
)

const (
	ownPatterns = 4 // that startPostern adds
	longPath    = 8 << 10
)

func (b *bench) patterns(ctx context.Context, t *table) error {
	var posterns []*process
	for _, n := range []int{10, 10_000} {
		p, err := b.startPostern(ctx, fmt.Sprint(n, " patterns"), settings{Patterns: decoys(b.origin.host, n-ownPatterns)})
		if err != nil {
			return err
		}
		posterns = append(posterns, p.process)
	}
	results, err := b.compare(ctx, keepAlive, posterns...)
	if err != nil {
		return err
	}
	few, many := results[0], results[1]
	t.check("Throughput with 10,000 patterns", "≥ 0.9× that with 10", many.rate >= 0.9*few.rate, "%.2f× (%.0f against %.0f req/s)", many.rate/few.rate, many.rate, few.rate)
	t.say("Three in five of the patterns are on the origin's own host. They cost %.3f ms of CPU per request against %.3f, and %.0f MB against %.0f.",
		ms(many.cpu), ms(few.cpu), many.pss/mb, few.pss/mb)

	worst, which, err := slowestMatch()
	t.check("The costliest pattern known, on an 8 KiB path", "≤ 1 ms", worst <= time.Millisecond, "%.3f ms", ms(worst))
	t.say("The costliest is %s. Its time includes making the URL canonical.", which)
	return err
}

// decoys returns patterns that match none of the bench's URLs.
func decoys(host string, n int) (patterns []string) {
	shapes := []string{"site%d.test", "*.cdn%d.test/assets/**", host + "/v1/%d/**", host + "/*/item-%d-*", host + "/**/%d.pdf"}
	for i := range n {
		patterns = append(patterns, "https://"+fmt.Sprintf(shapes[i%len(shapes)], i))
	}
	return patterns
}

// slowestMatch sets patterns that are built to be slow on paths built to slow them,
// and returns the worst median.
func slowestMatch() (worst time.Duration, which string, _ error) {
	letters := strings.Repeat("a", 900)
	for _, pattern := range []string{
		"/" + letters + "b**" + letters + "b/*", "/*" + letters + "b", "/**/*" + letters + "b/*",
		"/**" + strings.Repeat("/*", 63), strings.Repeat("/*", 63) + "/**", "/**" + strings.Repeat("/a", 63), "/**" + strings.Repeat("/a*", 63),
	} {
		set, err := rules.ParsePatterns("a.test" + pattern)
		if err != nil {
			return 0, "", err
		}
		for _, piece := range []string{"a", "a/", letters + "/", "%41", "a;x/b%2Fc%5Cd//e/f/g/h/"} {
			url := "https://a.test/" + strings.Repeat(piece, (longPath-1)/len(piece))
			times := make([]time.Duration, 101)
			for i := range times {
				began := time.Now()
				u, err := rules.ParseURL(url)
				if err != nil {
					return 0, "", err
				}
				set.Match(u)
				times[i] = time.Since(began)
			}
			if took := median(times); took > worst {
				worst, which = took, fmt.Sprintf("`%.16s…` on `/%.24s…`", pattern, piece)
			}
		}
	}
	return worst, which, nil
}
