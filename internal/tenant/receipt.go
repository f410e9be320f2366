package tenant

import (
	"errors"
	"slices"
	"time"

	"cistern/engine"
	"cistern/snapshot"
	"cistern/snapshot/record"
	"cistern/snapshot/wire"
)

// A head keeps each recent writer's last receipt. A round's birth is the head's
// sequence number before any copy of it was sent, so its receipt, if it has one,
// has a higher number. While the floor is at most the birth, that receipt cannot
// have been dropped, and its absence proves that the round has not been applied.
const (
	// Receipts are kept this long, longer than any round lasts, and the last few for good.
	receiptLifetime = time.Minute
	minReceipts     = 8
	// maxReceiptBytes bounds them in the head, and receiptOverhead is roughly one without results.
	maxReceiptBytes = 40 << 10
	receiptOverhead = 36
	// Results lie in the head if each is small and they are not many, and otherwise in an object.
	maxInlineResult  = 256
	maxInlineResults = 12 << 10
)

var errReceiptLost = errors.New("this process was held up for so long that the record of it is gone")

// receiptOf returns a writer's last receipt in h, or nil.
func receiptOf(h *snapshot.Head, writer uint64) *snapshot.Receipt {
	for i := len(h.Receipts) - 1; i >= 0; i-- {
		if h.Receipts[i].Writer == writer {
			return &h.Receipts[i]
		}
	}
	return nil
}

// findReceipt returns the cached head's receipt for this round, or nil if the round is surely not in that head.
func (t *Tenant) findReceipt(birth uint64) (*snapshot.Receipt, error) {
	h := t.state.Head()
	if h == nil {
		return nil, nil
	}
	if r := receiptOf(h, t.writer); r != nil && r.Round == t.round.number {
		return r, nil
	}
	if h.Floor > birth {
		return nil, errReceiptLost
	}
	return nil, nil
}

func (t *Tenant) addReceipt(r snapshot.Receipt) { t.round.receipts = append(t.round.receipts, r) }

// largeResult is an element of the object that holds one commit's large results.
type largeResult struct {
	writer  uint64
	results string
}

func codeLargeResults(large *[]largeResult) func(*wire.Coder) {
	return func(c *wire.Coder) {
		wire.Slice(c, large, func(c *wire.Coder, l *largeResult) {
			wire.Uint(c, &l.writer)
			wire.String(c, &l.results)
		})
	}
}

func codeResults(batches []*Batch) func(*wire.Coder) {
	return func(c *wire.Coder) {
		for _, b := range batches {
			b.code(c)
		}
	}
}

// attachLargeResults moves the results that do not fit in the head into one object.
func (t *Tenant) attachLargeResults() error {
	var large []largeResult
	var moved []*snapshot.Receipt
	room := maxInlineResults
	for i := range t.round.receipts {
		r := &t.round.receipts[i]
		if len(r.Results) <= min(maxInlineResult, room) {
			room -= len(r.Results)
			continue
		}
		large, moved = append(large, largeResult{r.Writer, r.Results}), append(moved, r)
	}
	if len(large) == 0 {
		return nil
	}
	id, err := t.state.Attach(wire.Append(nil, codeLargeResults(&large)))
	for _, r := range moved {
		r.Results, r.Object = "", id
	}
	t.round.draft.Upkeep.Garbage++ // as it soon will be
	return err
}

// readResults gives the round's batches the results that a combiner left for them.
func (t *Tenant) readResults(receipt *snapshot.Receipt) error {
	results := receipt.Results
	if results == "" {
		raw, err := t.state.Attachment(receipt.Object)
		if err != nil {
			return err
		}
		var large []largeResult
		if err := wire.Decode(raw, codeLargeResults(&large)); err != nil {
			return errors.Join(record.ErrCorrupt, err)
		}
		if i := slices.IndexFunc(large, func(l largeResult) bool { return l.writer == t.writer }); i >= 0 {
			results = large[i].results
		}
	}
	for _, b := range t.round.batches {
		b.reset(nil)
	}
	if err := wire.Decode([]byte(results), codeResults(t.round.batches)); err != nil {
		return errors.Join(record.ErrCorrupt, err)
	}
	for _, b := range t.round.batches {
		for i, args := range b.toRun().Commands[:min(len(b.Notes), len(b.Commands))] {
			b.Notes[i].Command, _ = engine.Resolve(args)
		}
	}
	return nil
}

// finishDraft adds the attempt's receipts, tallies and crowd to its draft.
func (t *Tenant) finishDraft() {
	a := &t.round.attempt
	d, seq := &a.draft, t.state.NextSeq(&a.draft)
	receipts := make([]snapshot.Receipt, 0, len(d.Receipts)+len(a.receipts))
	for _, old := range d.Receipts {
		if !slices.ContainsFunc(a.receipts, func(r snapshot.Receipt) bool { return r.Writer == old.Writer }) {
			receipts = append(receipts, old)
		}
	}
	for _, r := range a.receipts {
		r.Seq, r.Time = seq, d.Time
		receipts = append(receipts, r)
	}
	size := 0
	for _, r := range receipts {
		size += receiptOverhead + len(r.Results)
	}
	for len(receipts) > max(len(a.receipts), minReceipts) && (size > maxReceiptBytes || d.Time-receipts[0].Time > receiptLifetime.Milliseconds()) {
		size -= receiptOverhead + len(receipts[0].Results)
		d.Floor, receipts = max(d.Floor, receipts[0].Seq), receipts[1:]
	}
	d.Receipts = receipts
	a.addTallies()
	d.Crowd.Size = t.crowdSize(t.clock.moment())
	d.Crowd = nextCrowd(d.Crowd, t.writer, a.served)
}
