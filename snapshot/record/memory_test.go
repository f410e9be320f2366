package record

import (
	"strconv"
	"strings"
	"testing"
)

// countingBase holds the same string under every key but "set".
type countingBase struct {
	Base
	text, set []byte
	loads     map[string]int
}

func (b *countingBase) Load(chain []Record, a Addr) []Record {
	if b.loads[a.Key]++; a.Key == "set" {
		return append(chain, Record{a, 1, b.set})
	}
	return append(chain, Record{a, 1, b.text})
}

func TestOnlyWhatIsHotOrCostlyStaysHydrated(t *testing.T) {
	text, set := value{typ: String, data: strings.Repeat("v", 4000)}, value{typ: Set}
	for i := range 200 {
		set.apply(&op{code: opInsert, key: strconv.Itoa(999 - i)})
	}
	base := &countingBase{text: text.appendImage(nil), set: set.appendImage(nil), loads: map[string]int{}}
	db := NewDB(base)
	use := func(key string) {
		db.Lookup(Keys, key)
		db.Trim()
	}
	use("set")
	for i := range 5 * maxQueued / len(text.data) {
		use(strconv.Itoa(i))
		use(strconv.Itoa(i &^ 1)) // half are used again
		use("hot")
	}
	use("set")
	if base.loads["hot"] != 1 || base.loads["set"] != 1 || db.Memory() > maxQueued+1<<20 {
		t.Errorf("the hot key was loaded %d times and the set %d, and %d bytes are held", base.loads["hot"], base.loads["set"], db.Memory())
	}
}

func TestAMuchPatchedStringStaysHydrated(t *testing.T) {
	db := NewDB(nil)
	bitmap := db.Lookup(Keys, "bitmap")
	bitmap.Put(String, strings.Repeat("\x00", 2048), 0)
	for i := range 600 {
		bitmap.PatchData(3*i, "x")
	}
	for i := range maxQueued / entryOverhead {
		db.Lookup(Keys, strconv.Itoa(i))
		db.Trim()
	}
	if !bitmap.known {
		t.Error("its patches would have to be replayed")
	}
}
