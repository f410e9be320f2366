package usage

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"cistern/internal/tenant"
	"cistern/snapshot"
	"cistern/snapshot/record"
	"cistern/snapshot/wire"
)

// The ledger is one hidden key, so its pages lie side by side in a run. Its data
// is the Bucket of all time. It has a tree of buckets for each scale, and a tree
// of the parcels lately stored, all ordered by time. Flushes drop what is too
// old, so that an idle tenant owes no maintenance until the whole key expires.
const ledgerKey = "usage"

// scale is a length of bucket and how long such buckets are kept, both in minutes.
type scale struct {
	tree       int
	step, keep int64
}

const (
	minutesPerHour = 60
	minutesPerDay  = 24 * minutesPerHour
)

var (
	byMinute = scale{0, 1, 2 * minutesPerHour}
	byHour   = scale{1, minutesPerHour, 8 * minutesPerDay}
	byDay    = scale{2, minutesPerDay, 400 * minutesPerDay}
	scales   = [...]scale{byMinute, byHour, byDay}
	receipts = scale{3, 1, minutesPerHour}
)

func (s scale) start(minute int64) int64 { return minute - minute%s.step }

func timeKey(minute int64) string {
	return string(binary.BigEndian.AppendUint32(nil, uint32(max(minute, 0))))
}

// parcel is what one flush took from a Meter.
type parcel struct {
	ID     uint64
	Minute int64
	// MayBeStored is set once the outcome of sending it was unknown.
	MayBeStored bool
	Buckets     []Bucket
}

func (p *parcel) receipt() string {
	return string(binary.BigEndian.AppendUint64([]byte(timeKey(p.Minute)), p.ID))
}

func codeParcels(c *wire.Coder, parcels *[]parcel) {
	wire.Slice(c, parcels, func(c *wire.Coder, p *parcel) {
		wire.Uint(c, &p.ID)
		wire.Int(c, &p.Minute)
		wire.Bool(c, &p.MayBeStored)
		wire.Slice(c, &p.Buckets, codeBucket)
	})
}

// storeParcels adds parcels, each at most once, and the head's tallies to the ledger.
var storeParcels = tenant.Define("usage.flush", func(s *tenant.Scope, arg string) (string, error) {
	parcels, err := decode(codeParcels, arg)
	if err != nil {
		return "", err
	}
	now, ledger := s.Now/millisPerMinute, s.DB.Lookup(record.System, ledgerKey)
	if !ledger.Exists() {
		ledger.Put(record.Hash, encode(codeBucket, &Bucket{}), 0)
	}
	var pages []record.Addr
	for _, sc := range append(scales[:], receipts) {
		pages = ledger.Tree(sc.tree).Missing(pages, timeKey(now))
		pages = ledger.Tree(sc.tree).Missing(pages, timeKey(now-sc.keep))
	}
	s.DB.Prefetch(pages)

	buckets := tallied(s.Head())
	for _, p := range *parcels {
		if p.MayBeStored && p.Minute < now-receipts.keep {
			continue // its receipt would be gone, and too few is better than twice
		}
		if _, stored := ledger.Tree(receipts.tree).Put(p.receipt(), ""); !stored {
			buckets = append(buckets, p.Buckets...)
		}
	}
	buckets = sinceCreation(buckets, s.Head())
	s.Edit().Tallies = nil
	for _, sc := range scales {
		if err := sc.store(ledger, buckets, now, sizeOf(s.Head(), s.DB.Totals())); err != nil {
			return "", err
		}
	}
	receipts.prune(ledger, now)

	all, err := decodeStored(ledger.Data())
	for i := range buckets {
		all.add(&buckets[i])
	}
	all.Hot = nil
	ledger.SetData(encode(codeBucket, all))
	ledger.SetExpiry((byDay.start(now) + byDay.keep) * millisPerMinute)
	return "", err
})

// store adds buckets to those of this scale. The tenant's size goes to the present one and
// to any that brings writes: the late reads of a frozen process say nothing of the size back then.
func (s scale) store(ledger *record.Entry, buckets []Bucket, now int64, size Size) error {
	tree, sums := ledger.Tree(s.tree), map[int64]*Bucket{s.start(now): {Minute: s.start(now)}}
	for i := range buckets {
		start := s.start(buckets[i].Minute)
		if sums[start] == nil {
			sums[start] = &Bucket{Minute: start}
		}
		sums[start].add(&buckets[i])
	}
	for _, start := range slices.Sorted(maps.Keys(sums)) {
		sum := sums[start]
		sum.Size = size
		if stored, _ := tree.Search(timeKey(start + 1)); stored > 0 {
			latest, err := decodeStored(tree.At(stored - 1).Value)
			if err != nil {
				return err
			}
			if start < s.start(now) && sum.Counts[Writes] == 0 {
				sum.Size = latest.Size
			}
			if latest.Minute == start {
				sum.add(latest)
			}
		}
		if keepTop(sum.Hot, hotKeys); s != byHour {
			sum.Hot = nil
		}
		tree.Put(timeKey(start), encode(codeBucket, sum))
	}
	s.prune(ledger, now)
	return nil
}

// prune drops what is too old, but for the newest such item: a bucket's Size holds until the next.
func (s scale) prune(ledger *record.Entry, now int64) {
	tree := ledger.Tree(s.tree)
	old, _ := tree.Search(timeKey(now - s.keep))
	tree.Delete(0, old-1)
}

func decodeStored(text string) (*Bucket, error) {
	b, err := decode(codeBucket, text)
	if err != nil {
		err = fmt.Errorf("%w: the record of usage: %w", record.ErrCorrupt, err)
	}
	return b, err
}

// tallied returns the writes that commits have counted and no flush has collected.
func tallied(h *snapshot.Head) []Bucket {
	buckets := make([]Bucket, len(h.Tallies))
	for i, tally := range h.Tallies {
		b := &buckets[i]
		b.Minute = tally.Minute
		for _, count := range tally.Counts {
			b.Counts[Writes] += count.N
			increase(&b.Commands, count.Name, count.N)
		}
	}
	return buckets
}

// sinceCreation drops the commands of an earlier tenant of the same name.
func sinceCreation(buckets []Bucket, h *snapshot.Head) []Bucket {
	return slices.DeleteFunc(buckets, func(b Bucket) bool {
		return b.Total() > 0 && b.Minute < h.Created/millisPerMinute
	})
}

func sizeOf(h *snapshot.Head, totals record.Totals) Size {
	return Size{totals.Keys, totals.Used(), h.StoredBytes() + h.Upkeep.GarbageBytes}
}

// query asks for the buckets of a scale that begin in a range of minutes.
type query struct {
	Tree     int
	From, To int64
}

func codeQuery(c *wire.Coder, q *query) {
	wire.Int(c, &q.Tree)
	c.Require(q.Tree >= 0 && q.Tree < len(scales))
	wire.Int(c, &q.From)
	wire.Int(c, &q.To)
}

// extract answers a query.
type extract struct {
	// Stored begins with the last bucket before the range, if there is one.
	Stored, Tallied []Bucket
	AllTime         Bucket
	Size            Size
	Created         int64
	Settings        snapshot.Settings
}

func codeExtract(c *wire.Coder, x *extract) {
	wire.Slice(c, &x.Stored, codeBucket)
	wire.Slice(c, &x.Tallied, codeBucket)
	codeBucket(c, &x.AllTime)
	codeSize(c, &x.Size)
	wire.Int(c, &x.Created)
	x.Settings.Code(c)
}

var readLedger = tenant.Define("usage.read", func(s *tenant.Scope, arg string) (string, error) {
	q, err := decode(codeQuery, arg)
	if err != nil {
		return "", err
	}
	h := s.Head()
	x := extract{Tallied: tallied(h), Size: sizeOf(h, s.DB.Totals()), Created: h.Created, Settings: h.Settings}
	ledger := s.DB.Lookup(record.System, ledgerKey)
	if !ledger.Exists() {
		return encode(codeExtract, &x), nil
	}
	all, err := decodeStored(ledger.Data())
	if err != nil {
		return "", err
	}
	x.AllTime = *all

	tree := ledger.Tree(q.Tree)
	var pages []record.Addr
	for minute := q.From; minute < q.To; minute += scales[q.Tree].step {
		pages = tree.Missing(pages, timeKey(minute))
	}
	s.DB.Prefetch(slices.Compact(pages))
	from, _ := tree.Search(timeKey(q.From))
	to, _ := tree.Search(timeKey(q.To))
	for item := range tree.Ascend(max(from-1, 0), to) {
		b, err := decodeStored(item.Value)
		if err != nil {
			return "", err
		}
		x.Stored = append(x.Stored, *b)
	}
	return encode(codeExtract, &x), nil
})
