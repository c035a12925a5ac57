package pool

import (
	"fmt"
	"os"
	"testing"
	"time"
)

// BenchmarkFirstPage times a warm browser from Acquire to a loaded page.
func BenchmarkFirstPage(b *testing.B) {
	p := newPool(b, Config{Warm: 2})
	for b.Loop() {
		b.StopTimer()
		eventually(b, "the pool is warm", func() bool { return p.Stats().Warm == 2 })
		time.Sleep(300 * time.Millisecond) // Chromium goes on starting after it first answers
		b.StartTimer()
		browser, tab := acquire(b, p)
		serve(browser, "<h1>Hello</h1>")
		tab.open(b, "http://site.test/")
		tab.eval(b, "0")
		b.StopTimer()
		browser.Close()
		b.StartTimer()
	}
}

// BenchmarkColdSession times a start and a first page, and reports the memory
// that each further session takes.
func BenchmarkColdSession(b *testing.B) {
	p := newPool(b, Config{Max: 1000})
	var browsers []*Browser
	open := func() {
		browser, tab := acquire(b, p)
		serve(browser, "<h1>Hello</h1>")
		tab.open(b, "http://site.test/")
		tab.eval(b, "0")
		browsers = append(browsers, browser)
	}
	total := func() (bytes int64) {
		time.Sleep(time.Second)
		for _, browser := range browsers {
			bytes += browser.stored()
			for _, pid := range family(b, browser) {
				rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
				bytes += kilobytes(rollup, "Pss") << 10
			}
		}
		return bytes
	}
	open()
	before := total()
	for b.Loop() {
		open()
	}
	b.ReportMetric(float64(total()-before)/float64(b.N)/1e6, "MB/session")
}
