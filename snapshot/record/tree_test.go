package record

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func tinyDB() *DB {
	db := NewDB(nil)
	db.PageItems, db.PageBytes = 6, 150
	return db
}

// disturb does something that must change no answer, and returns the tree under "k" afresh.
func disturb(t *testing.T, db *DB, r *rand.Rand) (*DB, Tree) {
	t.Helper()
	switch r.IntN(30) {
	case 0:
		db.ForgetAll()
	case 1:
		mark := db.Mark()
		tree := db.Lookup(Keys, "k").Tree(1)
		tree.Delete(tree.Len()/3, tree.Len())
		db.Lookup(Keys, "k").MoveTo(db.Lookup(Keys, "elsewhere"))
		db.Rollback(&mark)
	case 2:
		other := NewDB(nil)
		other.PageItems, other.PageBytes = db.PageItems, db.PageBytes
		if err := other.Extend(db.Log(), 0); err != nil {
			t.Fatal(err)
		}
		other.SetTotals(db.Totals())
		db = other
	}
	db.Seal()
	return db, db.Lookup(Keys, "k").Tree(1)
}

func compare(t *testing.T, db *DB, tree Tree, want []Item, r *rand.Rand) {
	t.Helper()
	from := r.IntN(len(want) + 1)
	to := from + r.IntN(len(want)-from+1)
	backward := slices.Collect(tree.Descend(from, to))
	slices.Reverse(backward)
	if tree.Len() != len(want) || !slices.Equal(slices.Collect(tree.Ascend(from, to)), want[from:to]) || !slices.Equal(backward, want[from:to]) {
		t.Fatalf("ranks %d to %d of %d differ", from, to, len(want))
	}
	if from < len(want) && tree.At(from) != want[from] {
		t.Fatalf("rank %d differs", from)
	}
	if totals := db.Totals(); totals.Keys != 1 || totals.Used() != int64(keyOverhead+1+sizeOf(want)) {
		t.Fatalf("totals are %+v with %d bytes of items", totals, sizeOf(want))
	}
}

func TestSortedTreeIsAnOrderedMap(t *testing.T) {
	for seed := range uint64(8) {
		r, db, model := rand.New(rand.NewPCG(seed, 0)), tinyDB(), map[string]string{}
		// Hints come with many links or many items, and tie on long keys.
		if seed%2 == 1 {
			db.PageItems, db.PageBytes = 80, 8000
		}
		prefixes := []string{"", "", "shared:", "shared:and more:", "shared:\x00"}[seed%4:]
		db.Lookup(Keys, "k").Put(Hash, "", 0)
		for step := range 1500 {
			var tree Tree
			db, tree = disturb(t, db, r)
			keys := slices.Sorted(maps.Keys(model))
			key, value := fmt.Sprint(prefixes[r.IntN(len(prefixes))], r.IntN(400/len(prefixes))), strings.Repeat("v", r.IntN(60))
			wantRank, wantFound := slices.BinarySearch(keys, key)
			if rank, found := tree.Search(key); rank != wantRank || found != wantFound {
				t.Fatalf("seed %d: %s has rank %d, not %d", seed, key, rank, wantRank)
			}
			switch x := r.IntN(100); {
			case x == 0:
				to := wantRank + r.IntN(len(keys)-wantRank+1)
				tree.Delete(wantRank, to)
				for _, k := range keys[wantRank:to] {
					delete(model, k)
				}
			case x < 20+60*(step/500%2):
				if old, found := tree.Remove(key); old != model[key] || found != wantFound {
					t.Fatalf("seed %d: removing %s gave %q", seed, key, old)
				}
				delete(model, key)
			default:
				tree.Put(key, value)
				model[key] = value
			}
			var want []Item
			for _, k := range slices.Sorted(maps.Keys(model)) {
				want = append(want, Item{k, model[k]})
			}
			compare(t, db, tree, want, r)
		}
	}
}

func TestUnsortedTreeIsASlice(t *testing.T) {
	for seed := range uint64(8) {
		r, db := rand.New(rand.NewPCG(seed, 0)), tinyDB()
		db.Lookup(Keys, "k").Put(List, "", 0)
		var want []Item
		for step := range 1500 {
			var tree Tree
			db, tree = disturb(t, db, r)
			it := Item{Value: fmt.Sprint(step, strings.Repeat("v", r.IntN(200)/(1+r.IntN(20))))}
			at := []int{0, len(want), r.IntN(len(want) + 1)}[r.IntN(3)]
			switch x := r.IntN(100); {
			case x == 0:
				tree.Fill(want)
			case x < 25:
				to := min(at+r.IntN(1+r.IntN(12)), len(want))
				tree.Delete(at, to)
				want = slices.Delete(want, at, to)
			case x < 35 && at < len(want):
				tree.Set(at, it.Value)
				want[at] = it
			case x < 40 && at < len(want):
				tree.Patch(at, len(want[at].Value)+1, "end")
				want[at].Value += "\x00end"
			case x < 44:
				values := make([]string, r.IntN(20))
				for i := range values {
					values[i] = fmt.Sprint(i, it.Value[:r.IntN(len(it.Value))])
					want = slices.Insert(want, x%2*len(want), Item{Value: values[i]})
				}
				tree.Push(x%2 == 0, values)
			default:
				tree.Insert(at, it)
				want = slices.Insert(want, at, it)
			}
			compare(t, db, tree, want, r)
		}
	}
}

func TestTreeScanSeesEveryLastingItem(t *testing.T) {
	r, db := rand.New(rand.NewPCG(1, 0)), tinyDB()
	db.Lookup(Keys, "k").Put(Set, "", 0)
	tree, unseen := db.Lookup(Keys, "k").Tree(0), map[string]bool{}
	for i := range 3000 {
		if tree.Put(fmt.Sprint(i), ""); i%10 == 0 {
			unseen[fmt.Sprint(i)] = true
		}
	}
	for items, cursor := tree.Scan(0, 5); ; items, cursor = tree.Scan(cursor, 5) {
		for _, it := range items {
			delete(unseen, it.Key)
		}
		if cursor == 0 {
			break
		}
		// Pages split and join, on both sides of the cursor.
		tree.Put(fmt.Sprint(r.IntN(3000), "x"), "")
		for range 20 {
			tree.Remove(fmt.Sprint(10*r.IntN(300) + 1 + r.IntN(9)))
		}
	}
	if len(unseen) > 0 {
		t.Fatalf("%d items were missed", len(unseen))
	}
}

func TestHydratingAHotValueReplaysLittle(t *testing.T) {
	db := NewDB(nil)
	db.Lookup(Keys, "k").Put(Hash, "", 0)
	for i := range 10_000 {
		db.Lookup(Keys, "k").Tree(0).Put("count", fmt.Sprint(i))
	}
	if chain, _ := db.logChain(nil, db.Lookup(Keys, "k")); len(chain) > 50 {
		t.Fatalf("%d effects lie on the last image", len(chain))
	}
}

func TestWhatIsDerivedFollowsAChangeInTheSameBatch(t *testing.T) {
	e := tinyDB().Lookup(Keys, "k")
	e.Put(List, "", 0)
	e.Tree(0).Fill(slices.Repeat([]Item{{Value: "a"}}, 40))
	for _, want := range []int64{40 * 'a', 39*'a' + 'b'} {
		sum := func() int64 { return e.Tree(0).Sum(func(it Item) int { return int(it.Value[0]) }) }
		if got := e.Derived(sum); got != want {
			t.Errorf("the sum is %d, not %d", got, want)
		}
		e.Tree(0).Set(17, "b")
	}
}

func TestSlotsAreRedisClusters(t *testing.T) {
	for key, slot := range map[string]int{"foo": 12182, "123456789": 12739, "a{foo}b": 12182, "{foo}{bar}": 12182, "": 0} {
		if Slot(key) != slot {
			t.Errorf("%q has slot %d, not %d", key, Slot(key), slot)
		}
	}
}

func FuzzLog(f *testing.F) {
	db := tinyDB()
	e := db.Lookup(Keys, "k")
	e.Put(Hash, "header", 5)
	for i := range 12 {
		e.Tree(0).Put(fmt.Sprint(i), "value")
	}
	e.Tree(0).Delete(2, 9)
	e.PatchData(3, "x")
	f.Add(db.Log())
	f.Fuzz(func(t *testing.T, log []byte) {
		defer func() {
			if p := recover(); p != nil {
				if _, clean := p.(Failure); !clean {
					t.Fatal(p)
				}
			}
		}()
		db := tinyDB()
		if db.Extend(log, 0) != nil {
			return
		}
		keys, _ := db.Scan(Keys, 0, 100)
		for _, key := range keys {
			tree := db.Lookup(Keys, key.Key).Tree(0)
			if items := slices.Collect(tree.Ascend(0, tree.Len())); len(items) != tree.Len() {
				t.Fatalf("%d of %d items", len(items), tree.Len())
			}
		}
	})
}
