package usage

import (
	"cmp"
	"maps"
	"math"
	"math/bits"
	"slices"
	"time"

	"cistern/snapshot/wire"
)

// Counter is something that is counted. The numbers are stored, so new ones go last.
type Counter int

// The counters, which the table below describes.
const (
	Reads Counter = iota
	Writes
	Hits
	Misses
	Errors
	Failures
	Unauthorized
	Batches
	WriteBatches
	CloseReads
	BytesIn
	BytesOut
	LatencyMicros
	ColdStarts
	LostRaces
	S3Gets
	S3Puts
	S3Lists
	S3Deletes
	S3BytesRead
	S3BytesWritten
	Invocations
	GatewayRequests
	LambdaMillis
	ArmMBMillis
	X86MBMillis
	counters
)

var counterTable = [counters]struct{ name, help string }{
	Reads:           {"reads", "Commands that changed nothing."},
	Writes:          {"writes", "Commands that changed something."},
	Hits:            {"hits", "Keys that a read found."},
	Misses:          {"misses", "Keys that a read did not find."},
	Errors:          {"errors", "Error replies, and batches that failed as a whole."},
	Failures:        {"failures", "Batches that failed through no fault of the client's."},
	Unauthorized:    {"unauthorized", "Batches with a wrong token."},
	Batches:         {"batches", "Batches of commands."},
	WriteBatches:    {"write_batches", "Batches that changed something."},
	CloseReads:      {"close_reads", "Read batches that a staleness bound of one second would serve from memory."},
	BytesIn:         {"bytes_in", "Bytes received from clients."},
	BytesOut:        {"bytes_out", "Bytes sent to clients."},
	LatencyMicros:   {"latency_us", "Time spent answering, in microseconds."},
	ColdStarts:      {"cold_starts", "Times that a process began to serve the tenant."},
	LostRaces:       {"lost_races", "Commits that another process got ahead of."},
	S3Gets:          {"s3_gets", "GET requests to the store."},
	S3Puts:          {"s3_puts", "PUT requests to the store."},
	S3Lists:         {"s3_lists", "LIST requests to the store."},
	S3Deletes:       {"s3_deletes", "DELETE requests to the store."},
	S3BytesRead:     {"s3_bytes_read", "Bytes read from the store."},
	S3BytesWritten:  {"s3_bytes_written", "Bytes written to the store."},
	Invocations:     {"lambda_invocations", "Lambda invocations."},
	GatewayRequests: {"gateway_requests", "Invocations that came through an HTTP API."},
	LambdaMillis:    {"lambda_ms", "Lambda time in milliseconds, rounded up for each invocation."},
	ArmMBMillis:     {"lambda_arm64_mb_ms", "Lambda time multiplied by its memory, on arm64."},
	X86MBMillis:     {"lambda_x86_mb_ms", "Lambda time multiplied by its memory, on x86-64."},
}

// Bucket is what happened in a stretch of time.
type Bucket struct {
	// Minute is when it begins, in minutes since the Unix epoch.
	Minute   int64
	Counts   [counters]int64
	Commands map[string]int64
	Latency  Histogram
	// Hot estimates how often the busiest keys were named. Only hours store it.
	Hot map[string]int64
	Size
}

// Size is how large a tenant is. In a Bucket, it is as the last flush in its time, or of its writes, found.
type Size struct {
	// Keys and DataBytes are what users stored, and what the quota bounds.
	Keys, DataBytes int64
	// StoredBytes is what the store holds for that: compressed, with uncollected garbage.
	StoredBytes int64
}

// Total returns the number of commands.
func (b *Bucket) Total() int64 { return b.Counts[Reads] + b.Counts[Writes] }

// add adds all of o's counts to b's.
func (b *Bucket) add(o *Bucket) {
	for i, n := range o.Counts {
		b.Counts[i] += n
	}
	for i, n := range o.Latency {
		b.Latency[i] += n
	}
	for name, n := range o.Commands {
		increase(&b.Commands, name, n)
	}
	for key, n := range o.Hot {
		increase(&b.Hot, key, n)
	}
}

func increase(m *map[string]int64, name string, n int64) {
	if *m == nil {
		*m = map[string]int64{}
	}
	(*m)[name] += n
}

// Named is a count of something with a name.
type Named struct {
	Name  string `json:"name"`
	Count int64  `json:"count"`
}

// Ranked returns counts, highest first.
func Ranked(counts map[string]int64) []Named {
	ranked := make([]Named, 0, len(counts))
	for name, n := range counts {
		ranked = append(ranked, Named{name, n})
	}
	slices.SortFunc(ranked, func(a, b Named) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name)) })
	return ranked
}

// keepTop deletes all but the n highest counts.
func keepTop(counts map[string]int64, n int) {
	if len(counts) > n {
		for _, low := range Ranked(counts)[n:] {
			delete(counts, low.Name)
		}
	}
}

// Histogram counts durations in four bins for each doubling, from a microsecond to two minutes.
type Histogram [104]int64

func binOf(micros int64) int {
	if micros < 8 {
		return int(max(micros, 0))
	}
	shift := bits.Len64(uint64(micros)) - 3
	return min(4*shift+int(micros>>shift), len(Histogram{})-1)
}

// binStart is the fewest microseconds that fall in a bin.
func binStart(bin int) int64 {
	if bin < 8 {
		return int64(bin)
	}
	return int64(4+bin%4) << (bin/4 - 1)
}

// Count returns the number of durations.
func (h *Histogram) Count() int64 { return h.before(len(h)) }

func (h *Histogram) before(bin int) (n int64) {
	for _, count := range h[:bin] {
		n += count
	}
	return n
}

// Quantile returns the duration that a share of all durations stay under, or 0 if there are none.
func (h *Histogram) Quantile(share float64) time.Duration {
	rank := share * float64(h.Count())
	for bin, n := range h {
		if n > 0 && rank <= float64(n) {
			from, to := float64(binStart(bin)), float64(binStart(bin+1))
			return time.Duration(math.Round(from+(to-from)*rank/float64(n))) * time.Microsecond
		}
		rank -= float64(n)
	}
	return 0
}

// codeBucket is the stored layout.
func codeBucket(c *wire.Coder, b *Bucket) {
	wire.Int(c, &b.Minute)
	codeSparse(c, b.Counts[:])
	codeSparse(c, b.Latency[:])
	codeNames(c, &b.Commands)
	codeNames(c, &b.Hot)
	codeSize(c, &b.Size)
}

func codeSize(c *wire.Coder, s *Size) {
	wire.Int(c, &s.Keys)
	wire.Int(c, &s.DataBytes)
	wire.Int(c, &s.StoredBytes)
}

// codeSparse visits the counts that are not zero, each after its index. It passes over indexes that it does not know.
func codeSparse(c *wire.Coder, counts []int64) {
	var used []uint16
	for i, n := range counts {
		if n != 0 {
			used = append(used, uint16(i))
		}
	}
	wire.Slice(c, &used, func(c *wire.Coder, i *uint16) {
		wire.Uint(c, i)
		if int(*i) < len(counts) {
			wire.Int(c, &counts[*i])
		} else {
			wire.Int(c, new(int64))
		}
	})
}

func codeNames(c *wire.Coder, counts *map[string]int64) {
	names := slices.Sorted(maps.Keys(*counts))
	wire.Slice(c, &names, func(c *wire.Coder, name *string) {
		wire.String(c, name)
		had := (*counts)[*name]
		n := had
		if wire.Int(c, &n); n != had {
			increase(counts, *name, n-had)
		}
	})
}

func encode[T any](layout func(*wire.Coder, *T), v *T) string {
	return string(wire.Append(nil, func(c *wire.Coder) { layout(c, v) }))
}

func decode[T any](layout func(*wire.Coder, *T), text string) (*T, error) {
	v := new(T)
	return v, wire.Decode([]byte(text), func(c *wire.Coder) { layout(c, v) })
}
