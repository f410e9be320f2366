package snapshot

import "cistern/snapshot/record"

// fences are the Orders at which a run's segments, or a segment's blocks, begin.
type fences struct {
	orders []uint64
	// density is how many there are for each unit of Order.
	density float64
}

func newFences(n int, first func(int) record.Addr) fences {
	f := fences{orders: make([]uint64, n)}
	for i := range f.orders {
		f.orders[i] = first(i).Order
	}
	if n > 1 && f.orders[n-1] > f.orders[0] {
		f.density = float64(n-1) / float64(f.orders[n-1]-f.orders[0])
	}
	return f
}

// find returns the last fence below an Order, if it is close to where even spacing would
// put it. Orders are mostly hashes, so it nearly always is, and one cache line tells.
func (f *fences) find(order uint64) (at int, sure bool) {
	const near = 3
	last := len(f.orders) - 1
	guess := int(min(float64(int64(order-min(order, f.orders[0])))*f.density, float64(last)))
	at, end := max(guess-near, 0), min(guess+near, last)
	sure = f.orders[at] < order
	for _, fence := range f.orders[at+1 : end+1] {
		at += int((fence - order) >> 63)
	}
	return at, sure && (at == last || order < f.orders[at+1])
}
