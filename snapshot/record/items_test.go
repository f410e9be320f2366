package record

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Pages of the usual size have hints, and so do the fences of many tiny ones.
func TestHintedSearchFindsEveryPlace(t *testing.T) {
	for seed := range uint64(24) {
		r := rand.New(rand.NewPCG(seed, 0))
		db := NewDB(nil)
		db.PageItems = []int{4, 256}[seed%2]
		e := db.Lookup(Keys, "k")
		e.Put(Set, "", 0)
		tree, prefixes := e.Tree(0), []string{"member:", "member:\xff\xff\xff\xff", "member:0000000", "", "z"}
		var want []string
		for step := range 4000 {
			key := prefixes[r.IntN(1+step*len(prefixes)/4000)] + strconv.Itoa(r.IntN(900)) + strings.Repeat("\x00", r.IntN(2))
			at, held := slices.BinarySearch(want, key)
			if rank, found := tree.Search(key); rank != at || found != held {
				t.Fatalf("seed %d: %q is at %d, %v; want %d, %v", seed, key, rank, found, at, held)
			}
			switch {
			case r.IntN(200) == 0:
				n := r.IntN(len(want)/4 + 1)
				tree.Delete(0, n)
				want = want[n:]
			case !held:
				tree.Put(key, "")
				want = slices.Insert(want, at, key)
			case r.IntN(2) == 0:
				tree.Remove(key)
				want = slices.Delete(want, at, at+1)
			default:
				tree.Put(key, strconv.Itoa(step))
			}
		}
	}
}

func TestStringsOutliveChangesToTheirItems(t *testing.T) {
	e := NewDB(nil).Lookup(Keys, "k")
	e.Put(List, "", 0)
	tree := e.Tree(0)
	tree.Insert(0, Item{Value: "0"})
	var views, copies []string
	for i := range 300 {
		views, copies = append(views, tree.At(0).Value), append(copies, strings.Clone(tree.At(0).Value))
		tree.Patch(0, i/2, strconv.Itoa(i))
	}
	if !slices.Equal(views, copies) {
		t.Error("a string changed after it was returned")
	}
	if held := tree.branch().items.memory(); held > 1<<10 {
		t.Errorf("an item of %d bytes holds %d", len(tree.At(0).Value), held)
	}
}

func TestScanOfLargeItemsStopsShort(t *testing.T) {
	e := NewDB(nil).Lookup(Keys, "k")
	e.Put(Hash, "", 0)
	for i := range 20 {
		e.Tree(0).Put(strconv.Itoa(i), strings.Repeat("v", maxScanBytes/4))
	}
	if items, next := e.Tree(0).Scan(0, 1000); len(items) != 4 || next == 0 {
		t.Errorf("got %d items, and the cursor %d", len(items), next)
	}
}
