package main

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"time"

	"github.com/prometheus/procfs"
)

const clockTick = 10 * time.Millisecond // of /proc, on every Linux

// usage is what a server and all its descendants take.
type usage struct {
	processes []procfs.ProcStat
	cpu       time.Duration
	pss       float64 // bytes
}

func (p *process) usage() (u usage, _ error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return u, err
	}
	children := map[int][]procfs.ProcStat{}
	for _, proc := range all {
		if stat, err := proc.Stat(); err == nil && stat.PID == p.cmd.Process.Pid {
			u.processes = append(u.processes, stat)
		} else if err == nil {
			children[stat.PPID] = append(children[stat.PPID], stat)
		}
	}
	if len(u.processes) == 0 {
		return u, fmt.Errorf("%s has ended", p.name)
	}
	for i := 0; i < len(u.processes); i++ {
		stat := u.processes[i]
		u.processes = append(u.processes, children[stat.PID]...)
		u.cpu += time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * clockTick
		proc, err := procfs.NewProc(stat.PID)
		if err != nil {
			continue // it has just ended
		}
		memory, err := proc.ProcSMapsRollup()
		if os.IsPermission(err) {
			return u, fmt.Errorf("%w: only root can measure this process", err)
		}
		u.pss += float64(memory.Pss)
	}
	return u, nil
}

// survivors counts the processes of u that still run.
func (u usage) survivors() (n int) {
	for _, was := range u.processes {
		if proc, err := procfs.NewProc(was.PID); err == nil {
			if now, err := proc.Stat(); err == nil && now.Starttime == was.Starttime && now.State != "Z" {
				n++
			}
		}
	}
	return n
}

// watchPeak returns a function that says how far a process's resident memory has
// been above what it is now. The kernel keeps the peak, so none is missed.
func watchPeak(pid int) (added func() (float64, error), _ error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return nil, err
	}
	const resetPeak = "5"
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte(resetPeak), 0); err != nil {
		return nil, err
	}
	before, err := proc.NewStatus()
	return func() (float64, error) {
		after, err := proc.NewStatus()
		return float64(after.VmHWM) - float64(before.VmRSS), err
	}, err
}

func describeMachine() (string, error) {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return "", err
	}
	load, err := fs.LoadAvg()
	if err != nil {
		return "", err
	}
	model := runtime.GOARCH
	cpus, _ := os.ReadFile("/proc/cpuinfo") // not every processor has a name
	if name := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(cpus); name != nil {
		model = string(name[1])
	}
	return fmt.Sprintf("%d cores (%s), load %.1f at the start", runtime.NumCPU(), model, load.Load1), nil
}
