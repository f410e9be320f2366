package snapshot

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"cistern/snapshot/record"
)

func blockOf(t *testing.T, records []record.Record) *block {
	slices.SortFunc(records, func(a, b record.Record) int { return a.Compare(b.Addr) })
	var builder blockBuilder
	for _, r := range slices.CompactFunc(records, func(a, b record.Record) bool { return a.Addr == b.Addr }) {
		builder.add(&r)
	}
	b := new(block)
	if !b.decode(builder.finish(nil)) {
		t.Fatal("the block cannot be decoded")
	}
	return b
}

// checkTable asks a block and its table for each of its addresses, and for others that are nearly the same.
func checkTable(t *testing.T, b *block) {
	table, bodies := newTable(b, sampleOf(b)), []byte("kept")
	for i := range b.orders {
		a := b.addr(i)
		for _, asked := range []record.Addr{a, record.AddrOf(record.Code, a.Key), record.AddrOf(record.Keys, a.Key+"\x00")} {
			want, held := b.find(asked)
			got, found := table.find(asked, fingerprint(asked), &bodies)
			if found != held || got.Addr != want.Addr || got.Seq != want.Seq || !bytes.Equal(got.Body, want.Body) {
				t.Fatalf("%q: the table has %+v, and the block %+v", asked.Key, got, want)
			}
			// With another's fingerprint, only the comparison of addresses can tell them apart.
			if _, found := table.find(asked, fingerprint(a), &bodies); found && !held {
				t.Fatalf("%q was taken for %q", asked.Key, a.Key)
			}
		}
	}
	if string(bodies[:4]) != "kept" {
		t.Fatal("an earlier body was overwritten")
	}
}

func TestATableHoldsWhatItsBlockDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	text := func(words int) string {
		var b strings.Builder
		for range r.IntN(words) {
			b.WriteString([]string{"a", "\x00\x00\x00\x00\x00", `"email":`, string(rune(r.IntN(1 << 12))), strings.Repeat("z", 300)}[r.IntN(5)])
		}
		return b.String()
	}
	for range 300 {
		records, words := make([]record.Record, 1+r.IntN(40)), 1+r.IntN(30)
		for i := range records {
			records[i] = record.Record{Addr: record.AddrOf(record.Space(r.IntN(3)), text(4)), Seq: r.Uint64() >> r.IntN(64), Body: []byte("\x01" + text(words))}
		}
		checkTable(t, blockOf(t, records))
	}
}

func TestATableOfLikeRecordsIsSmall(t *testing.T) {
	r, records := rand.New(rand.NewPCG(3, 4)), make([]record.Record, 200)
	for i := range records {
		body := fmt.Appendf(nil, `{"order":%d,"currency":"EUR","status":"shipped","total_cents":%d,"gift":false}`, r.IntN(1e9), r.IntN(1e5))
		records[i] = record.Record{Addr: record.AddrOf(record.Keys, fmt.Sprint("order:", i)), Seq: uint64(i), Body: body}
	}
	b := blockOf(t, records)
	if size := newTable(b, sampleOf(b)).memory(); size > b.memory/2 {
		t.Errorf("a block of %d bytes made a table of %d", b.memory, size)
	}
}
