package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"cistern/internal/usage/cost"
)

type costCmd struct {
	Commands amount  `default:"1M" placeholder:"N" help:"Commands in a month, such as 500k, 30M or 2B (1M unless given)."`
	Reads    percent `default:"90%" placeholder:"PERCENT" help:"The share of them that change nothing (90% unless given)."`
	Batch    float64 `default:"1" placeholder:"N" help:"Commands in a request (1 unless given)."`
	Mixed    bool    `help:"Batches mix reads and writes at random, so that more of them write."`
	Cached   percent `default:"0%" placeholder:"PERCENT" help:"The share of read requests that a staleness bound serves."`
	Data     size    `default:"0" placeholder:"SIZE" help:"Data stored, such as 2GB."`
	LambdaMB float64 `name:"lambda-mb" default:"512" placeholder:"MB" help:"The function's memory (512 unless given)."`
	X86      bool    `name:"x86" env:"CISTERN_X86" help:"The function runs on x86-64, not arm64."`
	Express  bool    `help:"S3 Express One Zone, not S3 Standard."`
	HTTPAPI  bool    `name:"http-api" help:"An HTTP API, not a function URL."`
}

func (*costCmd) Help() string {
	return `It models a month on Lambda at list prices for us-east-1, and needs no store. Examples:

  cistern cost --commands 30M --reads 95% --data 2GB
  cistern cost --commands 1B --batch 10 --express`
}

func (c *costCmd) Run(_ context.Context, a *app) error {
	quote, err := cost.Workload{
		Commands: float64(c.Commands), ReadShare: float64(c.Reads), CachedShare: float64(c.Cached), Batch: c.Batch, Mixed: c.Mixed,
		DataGB: float64(c.Data) / cost.GB, MemoryMB: c.LambdaMB, Express: c.Express, Gateway: c.HTTPAPI, X86: c.X86,
	}.Quote()
	if err != nil {
		return usageError(err.Error())
	}
	return a.print(quote, func(w io.Writer) {
		fmt.Fprintf(w, "A month of %s, %.4g%% reads, %g to a request, with %v of data\n",
			count(int64(c.Commands), "command"), 100*c.Reads, c.Batch, c.Data)
		printBill(w, "Cistern on AWS", quote.AWS)
		printBill(w, "Upstash", quote.Upstash)
		for _, note := range quote.Notes {
			fmt.Fprintf(w, "\n%s\n", note)
		}
	})
}

func printBill(w io.Writer, title string, bill cost.Bill) {
	fmt.Fprintf(w, "\n%s: %s\n", title, dollars(bill.Total))
	for _, line := range bill.Lines {
		quantity := humanize.Comma(int64(line.Quantity + 0.5))
		if line.Quantity < 0.001 {
			quantity = "<0.001"
		} else if line.Quantity < 100 {
			quantity = fmt.Sprintf("%.3g", line.Quantity)
		}
		row(w, "  "+line.Name, quantity+" "+line.Unit, dollars(line.USD))
	}
}

// dollars prints an amount in cents or, if it is small, with two digits that are not zero.
func dollars(usd float64) string {
	switch {
	case usd > 0 && usd < 1e-6:
		return "<$0.000001"
	case usd > 0 && usd < 0.1:
		return fmt.Sprintf("$%.*f", min(1-int(math.Floor(math.Log10(usd))), 6), usd)
	}
	return "$" + humanize.FormatFloat("#,###.##", usd)
}

// amount is a number that may end in k, M or B.
type amount float64

func (a *amount) UnmarshalText(text []byte) error {
	number := strings.NewReplacer("k", "e3", "m", "e6", "b", "e9", "_", "").Replace(strings.ToLower(string(text)))
	n, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return fmt.Errorf("%q is not a number such as 250000, 500k, 1.5M or 2B", text)
	}
	*a = amount(n)
	return nil
}

// percent is a share, written like 90% or 90.
type percent float64

func (p *percent) UnmarshalText(text []byte) error {
	number, signed := strings.CutSuffix(string(text), "%")
	n, err := strconv.ParseFloat(number, 64)
	switch {
	case err != nil:
		return fmt.Errorf("%q is not a percentage such as 90%%", text)
	case !signed && n > 0 && n <= 1:
		return fmt.Errorf("%s could mean %[1]s%% or %.4g%%: write the one that you mean", text, 100*n)
	}
	*p = percent(n / 100)
	return nil
}
