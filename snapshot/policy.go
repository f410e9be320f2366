package snapshot

import (
	"math/bits"
	"slices"
)

// policy says when runs are merged.
type policy struct {
	// 1<<tierBits runs of one size are merged into one, so a record is rewritten once for each such factor.
	tierBits int
	// Space that may be dead is tolerated up to slack bytes, and beyond that in proportion to the tenant.
	slack int64
}

const (
	usualTierBits = 2
	// With more than crowdedRuns, any neighbours are merged; with more than maxRuns, writes wait for it.
	crowdedRuns = 24
	maxRuns     = 32
	// maxGarbage is the number of dead objects at which writes pay for a collection.
	maxGarbage = 128
)

// merging reports, for each run, whether it is the output or an input of a merge in progress.
func merging(runs []Run) []bool {
	busy := make([]bool, len(runs))
	for i, r := range runs {
		for k := 0; r.Inputs > 0 && k <= r.Inputs; k++ {
			busy[i+k] = true
		}
	}
	return busy
}

// hasShrunk reports whether much has been deleted since all runs were last merged.
func (h *Head) hasShrunk(slack int64) bool {
	t := &h.Totals
	return t.Freed-h.Upkeep.Freed > (t.Bytes[0]+t.Bytes[1]+t.Bytes[2])/4+slack
}

// nextMerge chooses what to merge, in the terms of planStep.
func (h *Head) nextMerge(p policy) (at, n int, ok bool) {
	runs := h.Runs
	if len(runs) < 2 {
		return 0, 0, false
	}
	last := len(runs) - 1
	busy, ongoing := merging(runs), slices.IndexFunc(runs, func(r Run) bool { return r.Inputs > 0 })
	// Only a merge of everything drops what was overwritten or deleted.
	wasteful := !busy[last] && (storedBytes(runs[:last]) > storedBytes(runs[last:])/2+p.slack || h.hasShrunk(p.slack))
	switch {
	case wasteful && ongoing < 0:
		return 0, len(runs), true
	case !wasteful || len(runs) > crowdedRuns:
		// Small merges go first: they are quick, and each saves every cold read a request.
		if at, n = p.fullTier(runs, busy); n > 0 && (ongoing < 0 || at < ongoing) {
			return at, n, true
		}
	}
	if ongoing < 0 && len(runs) > crowdedRuns {
		return lightest(runs, p.fanIn()), p.fanIn(), true
	}
	return ongoing, 0, ongoing >= 0
}

func (p policy) fanIn() int { return 1 << p.tierBits }

// fullTier finds the newest stretch of idle runs with fanIn of one size and none larger.
func (p policy) fullTier(runs []Run, busy []bool) (at, n int) {
	tiers := make([]int, len(runs))
	for i := range runs {
		const smallest = 16 << 10
		tiers[i] = (bits.Len64(uint64(storedBytes(runs[i:i+1])/smallest)) + 1) / p.tierBits
	}
	for i, tier := range tiers {
		from, to, peers := i, i, 0
		for from > 0 && !busy[from-1] && tiers[from-1] <= tier {
			from--
		}
		for ; to < len(runs) && !busy[to] && tiers[to] <= tier; to++ {
			if tiers[to] == tier {
				peers++
			}
		}
		if peers >= p.fanIn() {
			return from, to - from
		}
	}
	return 0, 0
}

// lightest finds the fanIn neighbouring runs that are cheapest to merge.
func lightest(runs []Run, fanIn int) (at int) {
	for i := range len(runs) - fanIn + 1 {
		if storedBytes(runs[i:i+fanIn]) < storedBytes(runs[at:at+fanIn]) {
			at = i
		}
	}
	return at
}

// owesCollection reports whether garbage has grown enough for a write to pay for its removal.
func (h *Head) owesCollection(slack int64) bool {
	return h.Upkeep.Garbage >= maxGarbage || h.Upkeep.Garbage > 0 && h.Upkeep.GarbageBytes > h.StoredBytes()+slack
}
