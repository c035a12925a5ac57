package main

import (
	"bufio"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/spf13/cobra"

	"postern/internal/audit"
	"postern/internal/fault"
)

type logsOptions struct {
	filter                     audit.Filter
	since, until               string
	follow, summary, json, csv bool
}

func logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs",
		Short: "Show, follow, sum up and verify the decision log",
		Example: `  postern logs --last 20 --follow
  postern logs --verdict refused --since 1h --summary
  postern logs --agent restock --since 2026-03-01 --until 2026-04-01 --csv > march.csv`,
		Args: cobra.NoArgs,
	}
	flags := addConfigFlags(cmd)
	var opt logsOptions
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&opt.since, "since", "", "from this `TIME`: 15m, 2026-03-01 (UTC) or RFC 3339")
	f.StringVar(&opt.until, "until", "", "up to this `TIME`, and not including it")
	f.StringVar(&opt.filter.Agent, "agent", "", "only the agent of this `NAME`")
	f.StringVar(&opt.filter.User, "user", "", "only the user of this `NAME`")
	f.StringVar(&opt.filter.Scope, "scope", "", "only the scope of this `NAME`")
	f.StringVar(&opt.filter.Session, "session", "", "only the session with this `ID`")
	f.StringVar(&opt.filter.Host, "host", "", "only this `HOST`, or *.HOST for its subdomains")
	f.StringVar(&opt.filter.Stage, "stage", "", "only this `STAGE`: request, response, action, file, secret or event")
	f.StringVar((*string)(&opt.filter.Verdict), "verdict", "", "only this `VERDICT`: allowed, refused, confirm or held")
	f.StringVar(&opt.filter.ID, "id", "", "only the decision with this `ID`")
	f.IntVarP(&opt.filter.Last, "last", "n", 0, "only the newest `N` that match")
	f.IntVar(&opt.filter.Limit, "limit", 0, "stop after `N`")
	f.BoolVarP(&opt.follow, "follow", "f", false, "go on, and show records as they are written")
	f.BoolVar(&opt.summary, "summary", false, "count the records, and do not list them")
	f.BoolVar(&opt.json, "json", false, "print each whole record as a line of JSON")
	f.BoolVar(&opt.csv, "csv", false, "print CSV")
	cmd.MarkFlagsMutuallyExclusive("json", "csv")
	cmd.MarkFlagsMutuallyExclusive("summary", "csv")
	cmd.MarkFlagsMutuallyExclusive("summary", "follow")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := opt.parseTimes(); err != nil {
			return usageError(err)
		}
		cfg, err := flags.load()
		if err != nil {
			return err
		}
		return showLogs(cmd, cfg.Audit.Dir, opt)
	}
	cmd.AddCommand(logsVerifyCommand(flags), logsKeyCommand(flags), logsCheckpointCommand(flags))
	return cmd
}

func (opt *logsOptions) parseTimes() (err error) {
	now := time.Now()
	if opt.since != "" {
		opt.filter.Since, err = audit.ParseTime(opt.since, now)
	}
	if opt.until != "" && err == nil {
		opt.filter.Until, err = audit.ParseTime(opt.until, now)
	}
	return err
}

func showLogs(cmd *cobra.Command, dir string, opt logsOptions) error {
	out := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
	summary := audit.NewSummary()
	write := decisionTable(out)
	switch {
	case opt.summary:
		write = func(e audit.Entry) error { summary.Add(e); return nil }
	case opt.json:
		write = func(e audit.Entry) error { return printJSONLine(out, e.Raw) }
	case opt.csv:
		write = decisionCSV(out)
	}
	read := audit.Read
	if opt.follow {
		buffered := write
		read, write = audit.Follow, func(e audit.Entry) error { return errors.Join(buffered(e), out.Flush()) }
	}

	written, damaged, err := copyEntries(cmd, read(cmd.Context(), dir, opt.filter), write)
	switch {
	case fault.Is(err, fault.InvalidRequest):
		return usageError(err)
	case opt.follow && errors.Is(err, context.Canceled):
		err = nil
	case err != nil:
	case opt.summary && opt.json:
		err = printJSON(out, summary)
	case opt.summary:
		printSummary(out, summary)
	case written == 0 && !opt.json:
		cmd.PrintErrf("No record in %s matches.\n", printable(dir))
	}
	if err = errors.Join(err, out.Flush()); err == nil && damaged > 0 {
		return fault.New(fault.AuditUnavailable, "%s could not be read", plural(damaged, "line")).
			WithHint("`postern logs verify` says what happened to the log")
	}
	return err
}

// copyEntries goes on past a damaged line, so that one cannot hide the rest.
func copyEntries(cmd *cobra.Command, entries iter.Seq2[audit.Entry, error], write func(audit.Entry) error) (written, damaged int, _ error) {
	for e, err := range entries {
		if _, ok := errors.AsType[*audit.DamagedError](err); ok {
			printError(cmd.ErrOrStderr(), err)
			damaged++
			continue
		}
		if err == nil {
			err = write(e)
		}
		if err != nil {
			return written, damaged, err
		}
		written++
	}
	return written, damaged, nil
}
