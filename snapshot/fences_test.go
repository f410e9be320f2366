package snapshot

import (
	"math/rand/v2"
	"slices"
	"testing"

	"cistern/snapshot/record"
)

func TestFencesAreRightWhenSureAndSureWhenEven(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for trial := range 200 {
		isEven, orders := trial%2 == 0, make([]uint64, 1+r.IntN(100))
		for i := range orders {
			if orders[i] = uint64(100*i + r.IntN(50)); !isEven {
				orders[i] = r.Uint64N(1 << r.IntN(14))
			}
		}
		slices.Sort(orders)
		f := newFences(len(orders), func(i int) record.Addr { return record.Addr{Order: orders[i]} })
		for range 200 {
			order := r.Uint64N(orders[len(orders)-1] + 300)
			below, tied := slices.BinarySearch(orders, order)
			if at, sure := f.find(order); sure && (tied || at != below-1) || !sure && isEven && !tied && below > 0 {
				t.Fatalf("%d among %v: got %d, %v", order, orders, at, sure)
			}
		}
	}
}
