package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"cistern/internal/tenant"
	"cistern/internal/usage"
	"cistern/internal/usage/cost"
)

type usageCmd struct {
	Tenant string `short:"t" placeholder:"NAME" help:"One tenant in detail. Without it, all are ranked by cost."`
	All    bool   `help:"Every tenant, even if CISTERN_TENANT names one."`
	Range  string `default:"month" placeholder:"RANGE" help:"The last hour, day, week, month (30 days, unless given) or year; or 2027-01, 2027-01-05 or 2027-01-05..2027-01-20, in UTC."`
	CSV    bool   `help:"Print CSV: a row for each tenant, or for each step of one tenant."`
}

func (*usageCmd) Help() string {
	return `Reads that a running process has not flushed yet are not included. Examples:

  cistern usage
  cistern usage --tenant acme --range week
  cistern usage --range 2027-01 --csv > january.csv`
}

func (c *usageCmd) Run(ctx context.Context, a *app) error {
	if c.CSV && a.JSON {
		return usageError("give --csv or --json, not both")
	}
	if _, err := usage.ParsePeriod(c.Range, time.Now()); err != nil {
		return usageError(err.Error())
	}
	root, err := a.store(ctx)
	if err != nil {
		return err
	}
	open := func(name string) (*usage.Meter, func(), error) {
		m, err := usage.Open(root, name, tenant.Options{Budget: a.budget}, usage.Options{Express: cost.IsExpress(a.Store)})
		return m, func() { m.Close() }, err
	}
	if c.All || c.Tenant == "" {
		fleet, err := usage.Survey(ctx, root, c.Range, open)
		if err != nil {
			return err
		}
		failures := []error{c.print(a, fleet, func(w io.Writer) { printFleet(w, fleet) })}
		for _, name := range slices.Sorted(maps.Keys(fleet.Failed)) {
			failures = append(failures, fmt.Errorf("tenant %s is left out: %s", name, fleet.Failed[name]))
		}
		return errors.Join(failures...)
	}
	if _, _, err := a.tenant(ctx, c.Tenant); err != nil {
		return err
	}
	m, done, err := open(c.Tenant)
	if err != nil {
		return err
	}
	defer done()
	report, err := m.Report(ctx, tenant.Trusted, c.Range)
	if err != nil {
		return err
	}
	return c.print(a, report, func(w io.Writer) { printReport(w, report) })
}

func (c *usageCmd) print(a *app, table interface{ WriteCSV(io.Writer) error }, text func(io.Writer)) error {
	if c.CSV {
		return table.WriteCSV(a.stdout)
	}
	return a.print(table, text)
}

func periodOf(r *usage.Report) string {
	const layout = "2006-01-02 15:04"
	return fmt.Sprintf("from %s up to %s UTC", r.From.Format(layout), r.To.Format(layout))
}

func printFleet(w io.Writer, fleet *usage.Fleet) {
	if len(fleet.Tenants) == 0 {
		row(w, "There are no tenants.")
		return
	}
	fmt.Fprintf(w, "Usage %s, at list prices\n\n", periodOf(fleet.Tenants[0]))
	row(w, "TENANT", "COMMANDS", "READS", "WRITES", "KEYS", "STORED", "AWS", "UPSTASH")
	for _, r := range fleet.Tenants {
		t := &r.Totals
		row(w, r.Tenant, humanize.Comma(t.Total()), humanize.Comma(t.Counts[usage.Reads]), humanize.Comma(t.Counts[usage.Writes]),
			humanize.Comma(t.Keys), size(t.StoredBytes), dollars(r.Cost.AWS.Total), dollars(r.Cost.Upstash.Total))
	}
}

func printReport(w io.Writer, r *usage.Report) {
	const topCommands = 8
	t := &r.Totals
	n := func(c usage.Counter) string { return humanize.Comma(t.Counts[c]) }
	line := func(name, format string, args ...any) { row(w, name, fmt.Sprintf(format, args...)) }
	fmt.Fprintf(w, "Usage of %s %s\n\n", r.Tenant, periodOf(r))
	line("Commands", "%s (reads %s, writes %s, errors %s) in %s", humanize.Comma(t.Total()),
		n(usage.Reads), n(usage.Writes), n(usage.Errors), count(t.Counts[usage.Batches], "request"))
	var top []string
	for _, c := range r.Commands[:min(len(r.Commands), topCommands)] {
		top = append(top, c.Name+" "+humanize.Comma(c.Count))
	}
	if len(top) > 0 {
		row(w, "Busiest", strings.Join(top, ", "))
	}
	line("Lookups", "hits %s, misses %s", n(usage.Hits), n(usage.Misses))
	if t.Latency.Count() > 0 {
		line("Latency", "p50 %v, p90 %v, p99 %v", t.Latency.Quantile(0.5), t.Latency.Quantile(0.9), t.Latency.Quantile(0.99))
	}
	line("Traffic", "%v in, %v out", size(t.Counts[usage.BytesIn]), size(t.Counts[usage.BytesOut]))
	line("Store", "GET %s, PUT %s, LIST %s, DELETE %s", n(usage.S3Gets), n(usage.S3Puts), n(usage.S3Lists), n(usage.S3Deletes))
	line("Processes", "cold starts %s, lost races %s", n(usage.ColdStarts), n(usage.LostRaces))
	line("Size", "%s, %v of data, %v stored", count(t.Keys, "key"), size(t.DataBytes), size(t.StoredBytes))
	if r.QuotaBytes > 0 {
		line("Quota", "%.1f%% of %v", 100*float64(t.DataBytes)/float64(r.QuotaBytes), size(r.QuotaBytes))
	}
	printBill(w, "AWS, as counted", r.Cost.AWS)
	if r.Cost.OnLambda != nil {
		printBill(w, "All on Lambda, modelled", *r.Cost.OnLambda)
	}
	printBill(w, "Upstash", r.Cost.Upstash)
}
