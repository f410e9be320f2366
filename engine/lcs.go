package engine

import (
	"slices"

	"cistern/snapshot/record"
	"cistern/snapshot/wire"
)

func init() {
	register("string", []Command{{Name: "lcs", Arity: -3, Keys: twoKeys, Run: cmdLCS}})
}

// maxLCSCells bounds the product of LCS's lengths, as Redis does.
const maxLCSCells = MaxString / 4

// commonRun is a stretch of a common subsequence that is unbroken in both strings.
type commonRun struct{ a, b, length int }

// commonRuns returns a longest common subsequence of two strings, from its end.
// Of each cell of the usual table it keeps one bit: which way to go back.
func commonRuns(a, b string) (runs []commonRun) {
	if a == "" || b == "" {
		return nil
	}
	dropsA := make([]uint64, len(a)*len(b)/64+1)
	row := make([]uint16, len(b)) // maxLCSCells keeps the shorter string below 2^16
	for i := range len(a) {
		var diagonal, left uint16
		for j, above := range row {
			if a[i] == b[j] {
				left = diagonal + 1
			} else if above > left {
				cell := i*len(b) + j
				dropsA[cell/64] |= 1 << (cell % 64)
				left = above
			}
			diagonal, row[j] = above, left
		}
	}
	for i, j := len(a)-1, len(b)-1; i >= 0 && j >= 0; {
		switch cell, last := i*len(b)+j, len(runs)-1; {
		case a[i] == b[j] && last >= 0 && runs[last].a == i+1 && runs[last].b == j+1:
			runs[last] = commonRun{i, j, runs[last].length + 1}
			i, j = i-1, j-1
		case a[i] == b[j]:
			runs = append(runs, commonRun{i, j, 1})
			i, j = i-1, j-1
		case dropsA[cell/64]>>(cell%64)&1 != 0:
			i--
		default:
			j--
		}
	}
	return runs
}

// LCS key1 key2 [LEN] [IDX] [MINMATCHLEN length] [WITHMATCHLEN]
func cmdLCS(c *Call, args []string) Reply {
	first, second := c.find(args[1]), c.find(args[2])
	require(first.Type() <= record.String && second.Type() <= record.String, Error("ERR The specified keys must contain string values"))
	var onlyLength, indexes, withLengths bool
	var shortest int64
	for i := 3; i < len(args); i++ {
		switch option := lower(args[i]); {
		case option == "len":
			onlyLength = true
		case option == "idx":
			indexes = true
		case option == "withmatchlen":
			withLengths = true
		case option == "minmatchlen" && i+1 < len(args):
			i++
			shortest = intArg(args[i])
		default:
			return errSyntax
		}
	}
	require(!onlyLength || !indexes, Error("ERR If you want both the length and indexes, please just use IDX."))
	cells := (stringLen(first) + 1) * (stringLen(second) + 1)
	require(cells <= maxLCSCells, Error("ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len"))
	c.db.Visits += cells / 16
	a := wholeString(first)
	runs := commonRuns(a, wholeString(second))
	var common []byte
	for _, run := range slices.Backward(runs) {
		common = append(common, a[run.a:run.a+run.length]...)
	}
	if onlyLength {
		return Int(len(common))
	}
	if !indexes {
		return Bulk(wire.View(common))
	}
	matches := c.list(0)
	for _, run := range runs {
		match := Array(Array(Int(run.a), Int(run.a+run.length-1)), Array(Int(run.b), Int(run.b+run.length-1)))
		if withLengths {
			match.Items = append(match.Items, Int(run.length))
		}
		if int64(run.length) >= shortest {
			matches.add(match)
		}
	}
	return Map(Bulk("matches"), matches.array(), Bulk("len"), Int(len(common)))
}
