package gateway

import (
	"fmt"
	"net/http"

	"postern/internal/fault"
	"postern/scan"
)

func (rep *reply) partial() bool {
	return rep.resp.StatusCode == http.StatusPartialContent && !rep.bodiless
}

// span reads the Content-Range of a 206. What it does not say is -1.
func (rep *reply) span() (first, last, total int64) {
	first, last, total = -1, -1, -1
	_, _ = fmt.Sscanf(rep.resp.Header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &total)
	return first, last, total
}

// resourceSize is the size of the whole, if rep is a part that says it.
func (rep *reply) resourceSize() int64 {
	if _, _, total := rep.span(); rep.partial() && total > 0 {
		return total
	}
	return rep.facts.Size
}

// whole reports whether rep has all of its resource.
func (rep *reply) whole() bool {
	if !rep.partial() {
		return true
	}
	first, last, total := rep.span()
	return first == 0 && total > 0 && last == total-1
}

// hasStart reports whether a 206 has as much of its resource as is sniffed.
func (rep *reply) hasStart() bool {
	first, last, _ := rep.span()
	return rep.whole() || first == 0 && last >= scan.SniffLen-1 && contentEncoding(rep.resp.Header) == ""
}

// inspectStart gives a 206 the facts of its resource. Otherwise a client could
// take any file in slices that each look like nothing.
func (x *exchange) inspectStart(rep *reply) error {
	rep.facts.Size = rep.resourceSize()
	if rep.hasStart() {
		return nil
	}
	want := fmt.Sprintf("bytes=0-%d", scan.SniffLen-1)
	if contentEncoding(rep.resp.Header) != "" {
		want = ""
	}
	var start reply
	defer start.body.close()
	if err := x.fetchAgain(&start, want); err != nil {
		return err
	}
	if start.partial() && !start.hasStart() {
		return fault.New(fault.UpstreamError, "%s sent part of a resource, and not its start when asked", x.req.URL.HostPort())
	}
	start.body.sniff(scan.SniffLen, nil)
	x.classify(&start)

	facts := &rep.facts
	if facts.MIME == "multipart/byteranges" {
		facts.MIME, facts.Size = start.facts.MIME, start.resourceSize()
	}
	facts.SniffedMIME, facts.Attachment = start.facts.SniffedMIME, facts.Attachment || start.facts.Attachment
	facts.Download = start.facts.Download || x.isDownload(facts)
	rep.body.sniffer.done = true
	return nil
}

// fetchWhole replaces a slice that must be scanned with all of its resource.
func (x *exchange) fetchWhole(rep *reply) error {
	download := rep.facts.Download
	rep.body.close()
	if err := x.fetchAgain(rep, ""); err != nil {
		return err
	}
	if !rep.whole() {
		return fault.New(fault.UpstreamError, "%s sends this file only in parts, so it cannot be scanned", x.req.URL.HostPort())
	}
	rep.facts.Download = rep.facts.Download || download
	_, err := x.decideReply(rep)
	return err
}

// fetchAgain repeats the client's request for another range, or for all if
// want is "". Like any request it is decided and recorded.
func (x *exchange) fetchAgain(rep *reply, want string) error {
	if x.req.Method != http.MethodGet {
		return fault.New(fault.UpstreamError, "%s answered a %s with part of a resource", x.req.URL.HostPort(), x.req.Method)
	}
	req := x.req
	req.Headers = req.Headers.Clone()
	for _, name := range [...]string{"Range", "If-Range", "If-None-Match", "If-Modified-Since"} {
		req.Headers.Del(name)
	}
	if want != "" {
		req.Headers.Set("Range", want)
	}
	resp, err := x.fetch(&req, nil)
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusPartialContent {
		resp.Body.Close()
		return fault.New(fault.UpstreamError, "%s sent part of a resource, and status %d when asked for its start", x.req.URL.HostPort(), resp.StatusCode)
	}
	return x.inspect(rep, resp)
}
