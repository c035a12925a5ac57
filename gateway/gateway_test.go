package gateway_test

import (
	"fmt"
	"net/http"
	"testing"
)

func TestGet(t *testing.T) {
	r := newRig(t)
	eachWay(t, func(t *testing.T, w way) {
		o := newOrigin(t, w, func(rw http.ResponseWriter, req *http.Request) {
			equal(t, "HTTP/2 at the origin", req.ProtoMajor == 2, w.originH2)
			equal(t, "target", req.RequestURI, "/a/b?q=%7e+%2F&&x")
			hello(rw, req)
		})
		before := len(r.log.all())
		got := send(r.client(w.clientH2), request("GET", o.url("/a/./%62?q=%7e+%2F&&x"), nil)).wantOK(t, page)
		equal(t, "HTTP/2 at the client", got.proto == 2, w.clientH2)
		equal(t, "length", got.header.Get("Content-Length"), fmt.Sprint(len(page)))

		records := r.log.all()[before:]
		if len(records) != 2 || records[0].stage != "request" || records[1].stage != "response" {
			t.Fatalf("records: %+v", records)
		}
		contains(t, "record", records[0].input, `"agent":"bot"`)
		contains(t, "record", records[1].input, `"sniffed_mime":"text/html"`)
	})
}
