package audit

import "time"

// maxTallyKeys bounds a Tally: a page can have any number of hosts refused.
const maxTallyKeys = 10_000

// otherKey gathers what comes after a Tally is full. No name or host has brackets.
const otherKey = "(others)"

// A Tally counts records by some field of theirs.
type Tally map[string]int

func (t Tally) add(key string) {
	if t[key] == 0 && len(t) >= maxTallyKeys {
		key = otherKey
	}
	if key != "" {
		t[key]++
	}
}

// A Summary sums up records.
type Summary struct {
	Records      int       `json:"records"`
	First        time.Time `json:"first,omitzero"`
	Last         time.Time `json:"last,omitzero"`
	Verdicts     Tally     `json:"verdicts"`
	Stages       Tally     `json:"stages"`
	Agents       Tally     `json:"agents"`
	Codes        Tally     `json:"codes"`
	RefusedHosts Tally     `json:"refused_hosts"`
}

// NewSummary returns the Summary of no records.
func NewSummary() *Summary {
	return &Summary{Verdicts: Tally{}, Stages: Tally{}, Agents: Tally{}, Codes: Tally{}, RefusedHosts: Tally{}}
}

// Add counts e, which is no older than those before it.
func (s *Summary) Add(e Entry) {
	if s.Records++; s.Records == 1 {
		s.First = e.Time
	}
	s.Last = e.Time
	s.Verdicts.add(string(e.Verdict))
	s.Stages.add(e.Stage)
	s.Agents.add(e.Agent)
	s.Codes.add(e.Code)
	if e.Verdict == Refused {
		s.RefusedHosts.add(e.Host)
	}
}
