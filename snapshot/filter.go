package snapshot

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"

	"cistern/snapshot/record"
)

// filter is a segment's Bloom filter. All of an address's bits lie in one 64-bit
// word, so a test is one memory access; about one in 200 is wrongly positive.
type filter []byte

const filterBitsPerRecord = 16

// fingerprint is the hash of an address that filters use.
func fingerprint(a record.Addr) uint64 {
	h := a.Order
	if a.IsPage() {
		h = xxh3.HashString(a.Key)
	}
	hi, lo := bits.Mul64(h^0x243f6a8885a308d3, 0x9e3779b97f4a7c15)
	return (hi ^ lo) * 0x9e3779b97f4a7c15
}

func newFilter(fingerprints []uint64) filter {
	f := make(filter, (len(fingerprints)*filterBitsPerRecord/64+1)*8)
	for _, h := range fingerprints {
		word := f.word(h)
		binary.LittleEndian.PutUint64(word, binary.LittleEndian.Uint64(word)|maskOf(h))
	}
	return f
}

func (f filter) word(h uint64) []byte { return f[(h>>32)*uint64(len(f)/8)>>32*8:] }

// maskOf returns the five bits of its word that a fingerprint sets.
func maskOf(h uint64) uint64 {
	return 1<<(h&63) | 1<<(h>>6&63) | 1<<(h>>12&63) | 1<<(h>>18&63) | 1<<(h>>24&63)
}

func (f filter) mayHold(h uint64) bool { return maskOf(h)&^binary.LittleEndian.Uint64(f.word(h)) == 0 }

// filterAfter is how many rounds of fetching a remote segment's blocks come before
// its filter is fetched too. A filter is larger than a block, so a cold read does without.
const filterAfter = 2

// excludes reports that a segment surely lacks an address, if its filter is at hand.
func (f *fetcher) excludes(h *handle, fingerprint uint64) bool {
	cached := h.filter.get()
	if cached == nil && f.client.local && f.hasRoomForFilter(h) {
		check(f.loadFilter(h))
		cached = h.filter.get()
	}
	return cached != nil && !cached.mayHold(fingerprint)
}

// hasRoomForFilter keeps filters from pushing one another out, which would cost more than having none.
func (f *fetcher) hasRoomForFilter(h *handle) bool {
	return f.budget.filters.hasRoom(h.indexAt - h.filterAt)
}

func (f *fetcher) loadFilter(h *handle) error {
	frame, err := f.read(h.id, h.filterAt, h.indexAt-h.filterAt)
	if err != nil {
		return err
	}
	return f.keepFilter(h, frame)
}

func (f *fetcher) keepFilter(h *handle, frame []byte) error {
	if !f.hasRoomForFilter(h) {
		return nil
	}
	opened, err := openFilter(h, frame)
	if err == nil {
		f.budget.filters.put(&h.filter, &opened, len(opened))
	}
	return err
}

func openFilter(h *handle, frame []byte) (filter, error) {
	raw, err := openFrame(frame, h.id)
	if err == nil && (len(raw) == 0 || len(raw)%8 != 0) {
		err = corrupt("the filter of %s cannot be decoded", h.id.name())
	}
	return bytes.Clone(raw), err // or it would hold a whole response in memory
}

// wantedFilters notes that blocks are about to be fetched for lookups, and returns the segments whose filters should be too.
func (f *fetcher) wantedFilters(refs []blockRef) (wanted []*handle) {
	seen := map[*handle]bool{}
	for _, r := range refs {
		if seen[r.handle] || r.isCached(toLookUp) {
			continue
		}
		seen[r.handle] = true
		if r.fetches.Add(1) > filterAfter && r.filter.get() == nil && f.hasRoomForFilter(r.handle) {
			wanted = append(wanted, r.handle)
		}
	}
	return wanted
}
