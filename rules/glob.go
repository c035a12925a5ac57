package rules

import "strings"

// validGlob reports whether path has at most one ** and, besides that, at most
// one * in each segment.
func validGlob(path string) bool {
	if strings.Contains(path, "***") || strings.Count(path, "**") > 1 {
		return false
	}
	for segment := range strings.SplitSeq(strings.Replace(path, "**", "", 1), "/") {
		if strings.Count(segment, "*") > 1 {
			return false
		}
	}
	return true
}

// matchDeep matches s against a valid glob that has its ** in the first
// segment. It never backtracks: what comes before the ** takes as little of
// the start as it can, and what comes after is matched from the end.
func matchDeep(glob, s string) bool {
	head, tail, _ := strings.Cut(glob, "**")
	prefix, infix, _ := strings.Cut(head, "*")
	s, ok := strings.CutPrefix(s, prefix)
	if !ok {
		return false
	}
	if infix != "" {
		before, after, found := strings.Cut(s, infix)
		if !found || strings.Contains(before, "/") {
			return false
		}
		s = after
	}
	for {
		i, j := strings.LastIndexByte(tail, '/'), strings.LastIndexByte(s, '/')
		want, segment := tail[i+1:], s[j+1:]
		if want == "*" && i >= 0 && j >= 0 { // a pattern has room for a thousand of these
			tail, s = tail[:i], s[:j]
			continue
		}
		before, after, starred := strings.Cut(want, "*")
		if i < 0 { // the segment that the ** runs into
			if !starred {
				return strings.HasSuffix(segment, want)
			}
			segment, ok = strings.CutSuffix(segment, after)
			return ok && strings.Contains(segment, before)
		}
		if starred {
			segment, ok = strings.CutSuffix(segment, after)
			ok = ok && strings.HasPrefix(segment, before)
		} else {
			ok = segment == want
		}
		if !ok || j < 0 {
			return false
		}
		tail, s = tail[:i], s[:j]
	}
}
