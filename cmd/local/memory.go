package main

import (
	"fmt"
	"math"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
)

const (
	minBudget = 8 << 20
	// fallbackBudget is for a machine that does not tell its size.
	fallbackBudget = 256 << 20
	// minHeadroom is the least that the runtime may use beyond the budget, for requests in flight and garbage.
	minHeadroom = 64 << 20
)

// size is a flag's count of bytes.
type size int64

// UnmarshalText reads a size such as 256MB or 2GiB.
func (s *size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n < minBudget || n > math.MaxInt64/2 {
		return fmt.Errorf("%q is not a size of at least %s, such as 256MB", text, humanize.IBytes(minBudget))
	}
	*s = size(n)
	return nil
}

// shareMemory returns the budget for hydrated data, and fits the Go runtime to it.
func shareMemory(given size) int64 {
	budget := int64(given)
	if budget == 0 {
		budget = machineBudget()
	}
	if os.Getenv("GOMEMLIMIT") == "" && os.Getenv("GOGC") == "" {
		debug.SetMemoryLimit(budget + max(budget/2, minHeadroom))
		paceCollector()
	}
	return budget
}

// machineBudget is a quarter of the memory of the machine, or of its container.
func machineBudget() int64 {
	total, err := memlimit.FromSystem()
	if err != nil {
		return fallbackBudget
	}
	if limit, err := memlimit.FromCgroup(); err == nil {
		total = min(total, limit)
	}
	return max(int64(total/4), minBudget)
}
