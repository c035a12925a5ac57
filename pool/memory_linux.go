package pool

import (
	"bytes"
	"os"
	"strconv"
)

// A processTable is the machine's processes at about one moment.
type processTable struct{ children map[int][]int }

func readProcesses() (processTable, error) {
	entries, err := os.ReadDir("/proc")
	t := processTable{children: map[int][]int{}}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// "pid (name) state ppid …", where the process chooses the name.
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if fields := bytes.SplitN(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" "), 4); len(fields) == 4 {
			parent, _ := strconv.Atoi(string(fields[2]))
			t.children[parent] = append(t.children[parent], pid)
		}
	}
	return t, err
}

// memory estimates what would be freed if these processes ended: their own
// pages, and the shared ones once. Program text is common to all browsers and
// is left out. Exact figures (PSS) would cost a walk of every page table.
func (processTable) memory(pids []int) int64 {
	var private, shared int64
	for _, pid := range pids {
		status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
		private += kilobytes(status, "RssAnon") + kilobytes(status, "VmSwap")
		shared = max(shared, kilobytes(status, "RssShmem"))
	}
	return (private + shared) << 10
}

func kilobytes(status []byte, key string) int64 {
	_, rest, _ := bytes.Cut(status, []byte("\n"+key+":"))
	number, _, _ := bytes.Cut(rest, []byte("kB"))
	n, _ := strconv.ParseInt(string(bytes.TrimSpace(number)), 10, 64)
	return n
}
